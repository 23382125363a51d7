#include <algorithm>
#include <vector>

#include "assay/ops/table_bags.hpp"
#include "indexed/jobs.hpp"
#include "indexed/pool.hpp"
#include "tables/row_stepper.hpp"

namespace assay::cpu {
namespace {

/// Covers the entries of all tables with calls of `visit(table, its columns of grad, begin, end)`,
/// on all threads. Positions count from the table's first entry.
template <class View, class Visit>
void share_entries(std::span<const View> tables, const BagStarts& starts, const TensorView& grad,
                   const Visit& visit) {
  struct Place {
    std::int64_t entry, column, bytes, bytes_per_entry;
  };
  const std::int64_t count = std::ssize(tables);
  ScratchArray<Place> places(count + 1);
  places[0] = {};
  for (std::int64_t t = 0; t < count; ++t) {
    Place& place = places[t];
    place.bytes_per_entry = 2 * matrix_of(tables[t]).row_cost();
    places[t + 1] = {starts.first_entry(t + 1), place.column + tables[t].sizes[1],
                     place.bytes + starts.entries(t) * place.bytes_per_entry, 0};
  }
  const auto table_at = [&](std::int64_t entry) {
    const std::span all = places.span();
    return std::ranges::upper_bound(all, entry, {}, &Place::entry) - all.begin() - 1;
  };
  const auto bytes_before = [&](std::int64_t entry) {
    const Place& place = places[table_at(entry)];
    return place.bytes + (entry - place.entry) * place.bytes_per_entry;
  };
  share_jobs(places[count].entry, bytes_before, [&](std::int64_t begin, std::int64_t end) {
    while (begin < end) {
      const std::int64_t t = table_at(begin), stop = std::min(end, places[t + 1].entry);
      visit(t, matrix_of(grad).column_range(places[t].column, places[t + 1].column),
            begin - places[t].entry, stop - places[t].entry);
      begin = stop;
    }
  });
}

/// `rule_of(table)` gives a StepRule.
template <class RuleOf>
void step_tables(std::span<const OutputView> tables, SortedLookups& lookups, const TensorView& grad,
                 const RuleOf& rule_of) {
  share_entries(tables, lookups.starts(), grad,
                [&](std::int64_t t, const Matrix& columns, std::int64_t begin, std::int64_t end) {
                  if (columns.columns == 0) return;
                  step_sorted_rows(rule_of(t), columns, lookups.of_table(t), begin, end);
                });
}

void update_tables(const TableBatchedEmbeddingBagUpdate& op) {
  // This has checked every index before anything is written.
  SortedLookups lookups(op.bags, op.weights);
  step_tables(op.weights, lookups, op.grad, [&](std::int64_t t) {
    StepRule rule{matrix_of(op.weights[t]), {}, op.optimizer, op.lr, op.eps};
    if (op.optimizer == Optimizer::Adagrad) rule.state = matrix_of(op.state[t]);
    if (op.optimizer == Optimizer::RowwiseAdagrad) {
      const OutputView& state = op.state[t];
      rule.state = {state.data, state.dtype, state.sizes[0], 1, state.strides[0], 1};
    }
    return rule;
  });
}

void dense_gradients(const TableBatchedEmbeddingBagBackward& op) {
  SortedLookups lookups(op.bags, op.grad_weights);
  std::vector<std::int64_t> bytes_before{0};
  for (const OutputView& out : op.grad_weights)
    bytes_before.push_back(bytes_before.back() + out.numel() * size_of(out.dtype));
  const bool streaming = outgrows_cache(bytes_before.back());
  share_jobs(
      std::ssize(op.grad_weights), [&](std::int64_t t) { return bytes_before[t]; },
      [&](std::int64_t begin, std::int64_t end) {
        for (const OutputView& out : op.grad_weights.subspan(begin, end - begin))
          fill_zeros(list_of(out), 0, out.numel(), streaming);
      });
  hwy::FlushStream();
  step_tables(op.grad_weights, lookups, op.grad,
              [&](std::int64_t t) { return StepRule{matrix_of(op.grad_weights[t])}; });
}

void sample_weight_gradients(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op) {
  const BagStarts starts(op.bags, std::ssize(op.weights));
  share_entries(op.weights, starts, op.grad,
                [&](std::int64_t t, const Matrix& grad, std::int64_t begin, std::int64_t end) {
                  const BagList bags{.indices = list_of(op.bags.indices),
                                     .table_rows = op.weights[t].sizes[0],
                                     .count = starts.batch(),
                                     .entries = starts.first_entry(t + 1),
                                     .offsets = List{starts.of_table(t), DType::I64}};
                  const std::int64_t first = starts.first_entry(t);
                  write_dots(matrix_of(op.weights[t]), grad, bags, first + begin, first + end,
                             list_of(op.grad_per_sample_weights));
                });
}

}  // namespace

void run(const TableBatchedEmbeddingBagUpdate& op) { run_checked(op, update_tables); }
void run(const TableBatchedEmbeddingBagBackward& op) { run_checked(op, dense_gradients); }
void run(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op) {
  run_checked(op, sample_weight_gradients);
}

}  // namespace assay::cpu
