#include <ATen/TensorOperators.h>
#include <ATen/ops/_embedding_bag.h>
#include <ATen/ops/_embedding_bag_backward.h>
#include <ATen/ops/_embedding_bag_per_sample_weights_backward.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/zeros.h>

#include "backends/libtorch/aten.hpp"
#include "ops/embedding_bag/embedding_bag.hpp"

namespace assay {

using namespace aten;

namespace {

/// Bags as `_embedding_bag` needs them: flat and contiguous, because it ignores their strides.
struct FlatBags {
  at::Tensor indices;
  at::Tensor offsets;
  std::optional<at::Tensor> weights;
  bool closed;
  std::int64_t padding_idx;

  auto forward(const at::Tensor& table, BagMode mode) const {
    return at::_embedding_bag(table, indices, offsets, false, static_cast<std::int64_t>(mode),
                              false, weights, closed, padding_idx);
  }

  /// The offset2bag and bag_size that a forward pass saves, from a table of one column.
  std::pair<at::Tensor, at::Tensor> saved(std::int64_t rows) const {
    FlatBags unweighted = *this;
    unweighted.weights.reset();
    const at::Tensor table = at::zeros({1, 1}, indices.options().dtype(at::kDouble));
    const auto results = unweighted.forward(table.expand({rows, 1}), BagMode::Mean);
    return {std::get<1>(results), std::get<2>(results)};
  }
};

FlatBags flatten(const Bags& bags, const std::optional<TensorView>& weights = std::nullopt) {
  FlatBags flat{.indices = wrap(bags.indices).contiguous(),
                .closed = bags.offsets && bags.include_last_offset,
                .padding_idx = bags.padding_idx};
  if (weights) flat.weights = wrap(*weights);
  if (bags.offsets) {
    flat.offsets = wrap(*bags.offsets).contiguous();
    return flat;
  }
  TORCH_CHECK(flat.indices.dim() == 2, "without offsets, indices must be 2-D");
  flat.offsets = at::arange(0, flat.indices.numel(), flat.indices.size(1), flat.indices.options());
  flat.indices = flat.indices.flatten();
  if (weights) flat.weights = flat.weights->flatten();
  return flat;
}

/// For the oracle: in f64, and without the indices that are in no bag, on which ATen goes wrong.
FlatBags flatten_used(const Bags& bags, const std::optional<TensorView>& weights = std::nullopt) {
  FlatBags flat = flatten(bags, weights);
  if (weights) flat.weights = flat.weights->to(at::kDouble);
  const std::int64_t used = bags.start(bags.count());
  if (used < flat.indices.numel()) {
    flat.indices = flat.indices.narrow(0, 0, used);
    if (weights) flat.weights = flat.weights->narrow(0, 0, used);
  }
  return flat;
}

at::Tensor pad_rows(const at::Tensor& tensor, std::int64_t rows, std::int64_t value = 0) {
  if (tensor.size(0) == rows) return tensor;
  std::vector<std::int64_t> padding(2 * tensor.dim(), 0);
  padding.back() = rows - tensor.size(0);
  return at::constant_pad_nd(tensor, padding, value);
}

/// The positions that are in a bag and are not padding, with what each adds to its table row.
struct Entries {
  at::Tensor positions;
  at::Tensor rows;
  at::Tensor terms;
};

Entries entries_of(const FlatBags& bags, std::int64_t rows, const TensorView& grad, BagMode mode) {
  const auto [offset2bag, bag_size] = bags.saved(rows);
  const at::Tensor positions = bags.indices.ne(bags.padding_idx).nonzero().flatten();
  const at::Tensor bag = offset2bag.index_select(0, positions);
  at::Tensor terms = upcast(grad).index_select(0, bag);
  if (bags.weights) terms.mul_(bags.weights->index_select(0, positions).unsqueeze(1));
  if (mode == BagMode::Mean) terms.div_(bag_size.index_select(0, bag).unsqueeze(1));
  return {positions, bags.indices.index_select(0, positions), terms};
}

std::function<Tensors()> native_backward(const FlatBags& bags, const at::Tensor& grad,
                                         std::int64_t rows, BagMode mode, bool by_frequency,
                                         bool sparse,
                                         const std::optional<TensorView>& max_indices) {
  TORCH_CHECK(mode != BagMode::Max || sparse || max_indices, "max mode needs max_indices");
  const auto [offset2bag, bag_size] = bags.saved(rows);
  return [=, winners = max_indices ? wrap(*max_indices) : bag_size] {
    return Tensors{at::_embedding_bag_backward(
        grad, bags.indices, bags.offsets, offset2bag, bag_size, winners, rows, by_frequency,
        static_cast<std::int64_t>(mode), sparse, bags.weights, bags.padding_idx)};
  };
}

}  // namespace

Tensors oracle_of(const EmbeddingBag& op) {
  const FlatBags bags = flatten_used(op.bags, op.per_sample_weights);
  auto [output, offset2bag, bag_size, max_indices] = bags.forward(upcast(op.weight), op.mode);
  // ATen is sure to fill offset2bag and bag_size only in mean mode.
  if (op.mode != BagMode::Mean) std::tie(offset2bag, bag_size) = bags.saved(op.weight.sizes[0]);
  bag_size = bag_size.narrow(0, 0, op.bags.count());
  max_indices = op.mode == BagMode::Max ? max_indices.masked_fill_(bag_size.eq(0).unsqueeze(1), -1)
                                        : bag_size.new_empty({0});
  return {output, pad_rows(offset2bag, op.bags.indices.numel(), -1), bag_size, max_indices};
}

Tensors oracle_of(const EmbeddingBagBackward& op) {
  const std::int64_t width = op.grad.sizes[1];
  if (op.mode == BagMode::Max) {
    // An extra first row receives the gradient of the empty bags.
    const at::Tensor winners = wrap(*op.max_indices).to(at::kLong) + 1;
    const at::Tensor sums = at::zeros({op.num_weights + 1, width}, at::kDouble);
    return {sums.scatter_add_(0, winners, upcast(op.grad)).narrow(0, 1, op.num_weights)};
  }
  const Entries entries =
      entries_of(flatten_used(op.bags, op.per_sample_weights), op.num_weights, op.grad, op.mode);
  const at::Tensor sums =
      at::zeros({op.num_weights, width}, at::kDouble).index_add_(0, entries.rows, entries.terms);
  if (!op.scale_grad_by_freq) return {sums};
  return {sums.div_(entries.rows.bincount({}, op.num_weights).clamp_min_(1).unsqueeze(1))};
}

Tensors oracle_of(const EmbeddingBagSparseBackward& op) {
  const Entries entries =
      entries_of(flatten_used(op.bags, op.per_sample_weights), op.num_weights, op.grad, op.mode);
  const std::int64_t capacity = op.bags.indices.numel();
  return {pad_rows(entries.rows, capacity), pad_rows(entries.terms, capacity),
          entries.positions.new_full({}, entries.rows.numel())};
}

Tensors oracle_of(const EmbeddingBagPerSampleWeightsBackward& op) {
  const Entries entries =
      entries_of(flatten_used(op.bags), op.weight.sizes[0], op.grad, BagMode::Sum);
  const at::Tensor rows = wrap(op.weight).index_select(0, entries.rows).to(at::kDouble);
  const Dims& sizes = op.bags.indices.sizes;
  return {at::zeros({product(sizes)}, at::kDouble)
              .index_copy_(0, entries.positions, (entries.terms * rows).sum(1))
              .view(at::IntArrayRef(sizes.begin(), sizes.end()))};
}

Baseline baseline_of(const EmbeddingBag& op) {
  return {
      [bags = flatten(op.bags, op.per_sample_weights), table = wrap(op.weight), mode = op.mode] {
        auto [output, offset2bag, bag_size, max_indices] = bags.forward(table, mode);
        return Tensors{output, offset2bag, bag_size, max_indices};
      }};
}

Baseline baseline_of(const EmbeddingBagBackward& op) {
  return {native_backward(flatten(op.bags, op.per_sample_weights), wrap(op.grad), op.num_weights,
                          op.mode, op.scale_grad_by_freq, false, op.max_indices)};
}

Baseline baseline_of(const EmbeddingBagSparseBackward& op) {
  return {native_backward(flatten(op.bags, op.per_sample_weights), wrap(op.grad), op.num_weights,
                          op.mode, false, true, std::nullopt),
          [capacity = op.bags.indices.numel()](const Tensors& results) {
            const at::Tensor rows = results[0]._indices().select(0, 0);
            return Tensors{pad_rows(rows, capacity), pad_rows(results[0]._values(), capacity),
                           rows.new_full({}, rows.numel())};
          }};
}

Baseline baseline_of(const EmbeddingBagPerSampleWeightsBackward& op) {
  const FlatBags bags = flatten(op.bags);
  const at::Tensor table = wrap(op.weight);
  return {[bags, table, grad = wrap(op.grad), offset2bag = bags.saved(table.size(0)).first] {
            return Tensors{at::_embedding_bag_per_sample_weights_backward(
                grad, table, bags.indices.to(offset2bag.scalar_type()), bags.offsets, offset2bag, 0,
                bags.padding_idx)};
          },
          [sizes = op.bags.indices.sizes](const Tensors& results) {
            return Tensors{results[0].view(at::IntArrayRef(sizes.begin(), sizes.end()))};
          }};
}

}  // namespace assay
