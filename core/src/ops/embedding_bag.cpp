#include "assay/ops/embedding_bag.hpp"

#include "checks.hpp"

namespace assay {
namespace {

using namespace checks;

void check_bags(const Bags& bags) {
  check_index("indices", bags.indices);
  if (!bags.offsets) {
    if (bags.indices.rank() != 2 || bags.indices.sizes[1] == 0) {
      reject("indices", " has shape {}, but without offsets it must be [B,L] with L > 0",
             to_string(bags.indices.sizes));
    }
    return;
  }
  if (bags.indices.rank() != 1) {
    reject("indices", " has shape {}, but with offsets it must be 1-D",
           to_string(bags.indices.sizes));
  }
  check_index("offsets", *bags.offsets);
  check_rank("offsets", *bags.offsets, 1);
  if (bags.count() < 0) reject("offsets", " is empty, but include_last_offset needs an entry");
}

void check_matrix(Name name, const TensorView& matrix) {
  check_float(name, matrix);
  check_rank(name, matrix, 2);
}

void check_sample_weights(const std::optional<TensorView>& weights, BagMode mode, const Bags& bags,
                          DType dtype) {
  to_bag_mode(static_cast<std::int64_t>(mode));
  if (!weights) return;
  if (mode != BagMode::Sum) {
    reject("per_sample_weights", " needs mode 0 (sum), but mode is {}", static_cast<int>(mode));
  }
  check_type("per_sample_weights", *weights, {dtype, bags.indices.sizes});
}

void check_grad(const TensorView& grad, const Bags& bags, std::int64_t num_weights) {
  check_matrix("grad", grad);
  check_bags(bags);
  check_type("grad", grad, {grad.dtype, {bags.count(), grad.sizes[1]}});
  check_sizes("num_weights", {num_weights, grad.sizes[1]});
}

void check_bag_values(const Bags& bags, std::int64_t rows) {
  if (bags.offsets) check_offset_values(*bags.offsets, bags.indices.numel());
  check_row_numbers("indices", bags.indices, 0, bags.start(bags.count()), rows);
}

}  // namespace

BagMode to_bag_mode(std::int64_t mode) {
  if (mode < 0 || mode > 2) reject("mode", " = {} is not 0 (sum), 1 (mean) or 2 (max)", mode);
  return static_cast<BagMode>(mode);
}

std::array<TensorType, 4> output_types(const EmbeddingBag& op) {
  check_matrix("weight", op.weight);
  check_bags(op.bags);
  check_sample_weights(op.per_sample_weights, op.mode, op.bags, op.weight.dtype);
  const DType index = op.bags.index_dtype();
  const Dims pooled{op.bags.count(), op.weight.sizes[1]};
  return {{{op.weight.dtype, pooled},
           {index, {op.bags.indices.numel()}},
           {index, {op.bags.count()}},
           {index, op.mode == BagMode::Max ? pooled : Dims{0}}}};
}

std::array<TensorType, 1> output_types(const EmbeddingBagBackward& op) {
  check_grad(op.grad, op.bags, op.num_weights);
  check_sample_weights(op.per_sample_weights, op.mode, op.bags, op.grad.dtype);
  if (op.mode == BagMode::Max) {
    if (!op.max_indices) reject("max_indices", " is missing, but mode 2 (max) needs it");
    check_type("max_indices", *op.max_indices, {op.bags.index_dtype(), op.grad.sizes});
  }
  return {{{op.grad.dtype, {op.num_weights, op.grad.sizes[1]}}}};
}

std::array<TensorType, 3> output_types(const EmbeddingBagSparseBackward& op) {
  check_grad(op.grad, op.bags, op.num_weights);
  check_sample_weights(op.per_sample_weights, op.mode, op.bags, op.grad.dtype);
  if (op.mode == BagMode::Max) reject("mode", " = 2 (max) has only a dense gradient");
  const std::int64_t capacity = op.bags.indices.numel();
  return {
      {{DType::I64, {capacity}}, {op.grad.dtype, {capacity, op.grad.sizes[1]}}, {DType::I64, {}}}};
}

std::array<TensorType, 1> output_types(const EmbeddingBagPerSampleWeightsBackward& op) {
  check_matrix("weight", op.weight);
  check_bags(op.bags);
  check_type("grad", op.grad, {op.weight.dtype, {op.bags.count(), op.weight.sizes[1]}});
  return {{{op.weight.dtype, op.bags.indices.sizes}}};
}

void validate(const EmbeddingBag& op) {
  const auto types = output_types(op);
  check_output("output", op.output, types[0]);
  check_output("offset2bag", op.offset2bag, types[1]);
  check_output("bag_size", op.bag_size, types[2]);
  check_output("max_indices", op.max_indices, types[3]);
}

void validate(const EmbeddingBagBackward& op) {
  check_output("grad_weight", op.grad_weight, output_types(op)[0]);
}

void validate(const EmbeddingBagSparseBackward& op) {
  const auto types = output_types(op);
  check_output("rows", op.rows, types[0]);
  check_output("values", op.values, types[1]);
  check_output("count", op.count, types[2]);
}

void validate(const EmbeddingBagPerSampleWeightsBackward& op) {
  check_output("grad_per_sample_weights", op.grad_per_sample_weights, output_types(op)[0]);
}

void validate_values(const EmbeddingBag& op) { check_bag_values(op.bags, op.weight.sizes[0]); }

void validate_values(const EmbeddingBagBackward& op) {
  // Max mode uses only max_indices, and reads neither indices nor offsets.
  if (op.mode == BagMode::Max && op.max_indices) {
    check_row_numbers("max_indices", *op.max_indices, 0, op.grad.numel(), op.num_weights, -1);
  } else {
    check_bag_values(op.bags, op.num_weights);
  }
}

void validate_values(const EmbeddingBagSparseBackward& op) {
  check_bag_values(op.bags, op.num_weights);
}

void validate_values(const EmbeddingBagPerSampleWeightsBackward& op) {
  check_bag_values(op.bags, op.weight.sizes[0]);
}

}  // namespace assay
