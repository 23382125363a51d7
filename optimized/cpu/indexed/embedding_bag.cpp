#include "assay/ops/embedding_bag.hpp"
#include "indexed/bad_value.hpp"
#include "indexed/lists.hpp"
#include "indexed/pool.hpp"

namespace assay::cpu {
namespace {

void pool_bags(const EmbeddingBag& op) {
  Pooling pooling{
      .table = matrix_of(op.weight),
      .bags = list_bags(op.bags, op.weight.sizes[0], op.per_sample_weights),
      .out = matrix_of(op.output),
      .sum = {.mean = op.mode == BagMode::Mean, .streaming = is_worth_streaming(op.output)},
      .offset2bag = list_of(op.offset2bag),
      .bag_size = list_of(op.bag_size)};
  if (op.mode == BagMode::Max) pooling.winners = matrix_of(op.max_indices);
  pool(pooling);
  fill_integers(*pooling.offset2bag, pooling.bags.entries, op.offset2bag.sizes[0], -1);
}

}  // namespace

void run(const EmbeddingBag& op) { run_checked(op, pool_bags); }

}  // namespace assay::cpu
