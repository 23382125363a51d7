#pragma once

#include "operator.hpp"
#include "ops/embedding_bag_autograd.hpp"

namespace assay::torch_ops::embedding_bag {

inline Bags bags_of(Argument indices, Argument offsets, Argument include_last_offset,
                    Argument padding_idx) {
  return {indices.view(), offsets.optional_view(), include_last_offset.flag(),
          padding_idx.integer()};
}

inline void forward(Call& call) {
  const auto [weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights,
              include_last_offset, padding_idx] = call.first<9>();
  EmbeddingBag op{.weight = weight.view(),
                  .bags = bags_of(indices, offsets, include_last_offset, padding_idx),
                  .mode = to_bag_mode(mode.integer()),
                  .per_sample_weights = per_sample_weights.optional_view()};
  call.run(op, op.output, op.offset2bag, op.bag_size, op.max_indices);
}

inline void backward(Call& call) {
  const auto [grad, indices, offsets, num_weights, scale_grad_by_freq, mode, per_sample_weights,
              include_last_offset, padding_idx, max_indices] = call.first<10>();
  EmbeddingBagBackward op{.grad = grad.view(),
                          .bags = bags_of(indices, offsets, include_last_offset, padding_idx),
                          .num_weights = num_weights.integer(),
                          .mode = to_bag_mode(mode.integer()),
                          .scale_grad_by_freq = scale_grad_by_freq.flag(),
                          .per_sample_weights = per_sample_weights.optional_view(),
                          .max_indices = max_indices.optional_view()};
  call.run(op, op.grad_weight);
}

inline void sparse_backward(Call& call) {
  const auto [grad, indices, offsets, num_weights, mode, per_sample_weights, include_last_offset,
              padding_idx] = call.first<8>();
  EmbeddingBagSparseBackward op{.grad = grad.view(),
                                .bags = bags_of(indices, offsets, include_last_offset, padding_idx),
                                .num_weights = num_weights.integer(),
                                .mode = to_bag_mode(mode.integer()),
                                .per_sample_weights = per_sample_weights.optional_view()};
  call.run(op, op.rows, op.values, op.count);
}

inline void per_sample_weights_backward(Call& call) {
  const auto [grad, weight, indices, offsets, include_last_offset, padding_idx] = call.first<6>();
  EmbeddingBagPerSampleWeightsBackward op{
      .grad = grad.view(),
      .weight = weight.view(),
      .bags = bags_of(indices, offsets, include_last_offset, padding_idx)};
  call.run(op, op.grad_per_sample_weights);
}

inline void forward_outputs(Call& call) {
  const auto [weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights,
              include_last_offset] = call.first<8>();
  c10::SymInt bags = indices.tensor().sym_size(0);
  at::ScalarType index = indices.tensor().scalar_type();
  if (offsets.present()) {
    bags = offsets.tensor().sym_size(0) - (include_last_offset.flag() ? 1 : 0);
    index = c10::promoteTypes(index, offsets.tensor().scalar_type());
  }
  const at::SymDimVector pooled{bags, weight.tensor().sym_size(1)};
  const bool max = to_bag_mode(mode.integer()) == BagMode::Max;
  call.add_result(symbolic_tensor(pooled, weight.tensor().scalar_type()));
  call.add_result(symbolic_tensor({indices.tensor().sym_numel()}, index));
  call.add_result(symbolic_tensor({bags}, index));
  call.add_result(symbolic_tensor(max ? pooled : at::SymDimVector{c10::SymInt(0)}, index));
}

inline void backward_outputs(Call& call) {
  const auto [grad, indices, offsets, num_weights] = call.first<4>();
  call.add_result(symbolic_tensor({num_weights.value().toSymInt(), grad.tensor().sym_size(1)},
                                  grad.tensor().scalar_type()));
}

inline void sparse_backward_outputs(Call& call) {
  const auto [grad, indices] = call.first<2>();
  const c10::SymInt capacity = indices.tensor().sym_numel();
  call.add_result(symbolic_tensor({capacity}, at::kLong));
  call.add_result(
      symbolic_tensor({capacity, grad.tensor().sym_size(1)}, grad.tensor().scalar_type()));
  call.add_result(symbolic_tensor({}, at::kLong));
}

inline void per_sample_weights_backward_outputs(Call& call) {
  const auto [grad, weight, indices] = call.first<3>();
  call.add_result(symbolic_tensor(indices.tensor().sym_sizes(), weight.tensor().scalar_type()));
}

/// Matrices of indices into a shared table are one taller matrix. Not with scale_grad_by_freq,
/// which would then count rows across the samples.
inline Stack vmap(const Batch& batch) {
  const auto [weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights] =
      batch.first<7>();
  if (batch.any_varies(weight.value()) || offsets.present() || scale_grad_by_freq.flag() ||
      !indices.present() || indices.tensor().dim() != 2 ||
      (per_sample_weights.present() &&
       per_sample_weights.tensor().sym_sizes() != indices.tensor().sym_sizes())) {
    return loop_and_stack(batch);
  }
  Stack arguments = map_tensors(batch.values().slice(1), [&](const at::Tensor& tensor) {
    return batch.samples_of(tensor).flatten(0, 1);
  });
  arguments.insert(arguments.begin(), weight.value());
  const Stack results = batch.call(std::move(arguments));
  const c10::SymInt bags = indices.tensor().sym_size(0);
  const auto split = [&](const at::Tensor& joined, const c10::SymInt& length) {
    return batch.batched(joined.unflatten_symint(0, {batch.size(), length}));
  };
  const at::Tensor offset2bag = results[1].toTensor().remainder(bags);
  const bool max = to_bag_mode(mode.integer()) == BagMode::Max;
  return {split(results[0].toTensor(), bags), split(offset2bag, indices.tensor().sym_numel()),
          split(results[2].toTensor(), bags),
          max ? split(results[3].toTensor(), bags) : results[3].toTensor()};
}

inline constexpr auto kOperators = std::to_array<Operator>({
    {"embedding_bag(Tensor weight, Tensor indices, Tensor? offsets, bool scale_grad_by_freq=False, "
     "int mode=0, bool sparse=False, Tensor? per_sample_weights=None, "
     "bool include_last_offset=False, int padding_idx=-1) -> (Tensor, Tensor, Tensor, Tensor)",
     forward, forward_outputs, vmap, record},
    {"embedding_bag_backward(Tensor grad, Tensor indices, Tensor? offsets, SymInt num_weights, "
     "bool scale_grad_by_freq=False, int mode=0, Tensor? per_sample_weights=None, "
     "bool include_last_offset=False, int padding_idx=-1, Tensor? max_indices=None) -> Tensor",
     backward, backward_outputs},
    {"embedding_bag_sparse_backward(Tensor grad, Tensor indices, Tensor? offsets, "
     "SymInt num_weights, int mode=0, Tensor? per_sample_weights=None, "
     "bool include_last_offset=False, int padding_idx=-1) -> (Tensor, Tensor, Tensor)",
     sparse_backward, sparse_backward_outputs},
    {"embedding_bag_per_sample_weights_backward(Tensor grad, Tensor weight, Tensor indices, "
     "Tensor? offsets, bool include_last_offset=False, int padding_idx=-1) -> Tensor",
     per_sample_weights_backward, per_sample_weights_backward_outputs},
});

}  // namespace assay::torch_ops::embedding_bag
