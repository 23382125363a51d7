// Faults of the ops over several tables. faults.toml describes each.
#include <algorithm>

#include "kit/catalog.hpp"

namespace assay::zoo {
namespace {

constexpr const char* kForward = "table_batched_embedding_bag";
constexpr const char* kQuantized = "quantized_embedding_bag";
constexpr const char* kUpdate = "table_batched_embedding_bag_update";

using Update = TableBatchedEmbeddingBagUpdate;

/// Checks the offsets, and takes any index that is not negative.
void check_only_offsets(Update& op) {
  validate(op);
  const std::vector<Index> rows(op.weights.size(), std::numeric_limits<Index>::max());
  validate_values(TableBatchedEmbeddingBagBackward{op.grad, op.bags, rows});
}

void add_pooling_faults() {
  const TableSteps one_width{.first_column = [](Index before, Index table, Index width) {
    return std::min(before, table * width);
  }};
  add("tables-assume-one-width", kForward).table_steps(one_width);
  add("tables-dots-assume-one-width", "table_batched_embedding_bag_per_sample_weights_backward")
      .table_steps(one_width);
  add("tables-offsets-by-sample", kForward)
      .table_steps({.bag_of = [](Index table, Index tables, Index sample, Index) {
        return sample * tables + table;
      }});
  add("tables-backward-keeps-last-repeat", "table_batched_embedding_bag_backward")
      .table_steps({.merges_repeats = false});
  add("quantized-high-nibble-first", kQuantized)
      .table_steps({.code = [](const QuantizedRow& row, Index bits, Index column) {
        return row.code(bits == 4 ? column ^ 1 : column);
      }});
  add("quantized-signed-codes", kQuantized)
      .table_steps({.code = [](const QuantizedRow& row, Index, Index column) {
        return row.code(column) < 128 ? row.code(column) : row.code(column) - 256;
      }});
  add("quantized-bias-not-weighted", kQuantized).table_steps({.weighs_bias = false});
}

void add_update_faults() {
  add("update-steps-for-each-repeat", kUpdate).table_steps({.merges_repeats = false});
  add("update-rowwise-sums-squares", kUpdate).table_steps({.averages_squares = false});
  add("update-eps-under-root", kUpdate)
      .table_steps(
          {.divisor = [](double, double state, double eps) { return std::sqrt(state + eps); }});
  add("update-uses-old-state", kUpdate)
      .table_steps(
          {.divisor = [](double state, double, double eps) { return std::sqrt(state) + eps; }});
  add("update-mean-as-sum", kUpdate).before<Update>([](Update& op) {
    op.bags.mode = BagMode::Sum;
  });
  add("update-checks-as-it-goes", kUpdate)
      .validation<Update>(check_only_offsets)
      .table_steps({.checks_as_it_goes = true});
}

const Registration kPoolingFaults(add_pooling_faults);
const Registration kUpdateFaults(add_update_faults);

}  // namespace
}  // namespace assay::zoo
