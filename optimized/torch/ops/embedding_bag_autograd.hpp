#pragma once

#include <ATen/ops/_sparse_coo_tensor_unsafe.h>
#include <ATen/ops/_unique.h>

#include "autograd.hpp"

namespace assay::torch_ops::embedding_bag {

/// What the derivative needs, in the order in which `record` saves it.
struct Saved {
  c10::IValue weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights,
      include_last_offset, padding_idx, num_weights, max_indices;
};

inline at::Tensor dense_gradient(const at::Tensor& grad, const Saved& saved) {
  return call_op("assay::embedding_bag_backward",
                 {grad, saved.indices, saved.offsets, saved.num_weights, saved.scale_grad_by_freq,
                  saved.mode, saved.per_sample_weights, saved.include_last_offset,
                  saved.padding_idx, saved.max_indices})[0]
      .toTensor();
}

/// The rows and values of the sparse gradient.
using Entries = std::pair<at::Tensor, at::Tensor>;

inline Entries entry_per_index(const at::Tensor& grad, const Saved& saved) {
  const Stack results =
      call_op("assay::embedding_bag_sparse_backward",
              {grad, saved.indices, saved.offsets, saved.num_weights, saved.mode,
               saved.per_sample_weights, saved.include_last_offset, saved.padding_idx});
  // Reading the count makes torch.compile break its graph, so do that only if entries may be
  // missing.
  if (saved.padding_idx.toInt() < 0 && !saved.include_last_offset.toBool() &&
      grad.sym_size(0) != 0) {
    return {results[0].toTensor(), results[1].toTensor()};
  }
  const c10::SymInt count = results[2].toTensor().item().toSymInt();
  return {results[0].toTensor().narrow_symint(0, 0, count),
          results[1].toTensor().narrow_symint(0, 0, count)};
}

/// For max mode: the dense gradient of a table that holds only the winning rows.
inline Entries entry_per_winner(const at::Tensor& grad, Saved saved) {
  const at::Tensor winners = saved.max_indices.toTensor();
  check_storage("assay::embedding_bag_backward", "max_indices", winners);
  const auto [distinct, places] = at::_unique(winners, /*sorted=*/true, /*return_inverse=*/true);
  const at::Tensor rows = distinct.masked_select(distinct.ge(0));
  saved.num_weights = rows.sym_size(0);
  // Empty bags have the winner -1, which sorts first. Moving all places down makes it -1 again.
  saved.max_indices = places.sub(distinct.lt(0).sum()).to(winners.scalar_type());
  return {rows.to(at::kLong), dense_gradient(grad, saved)};
}

inline at::Tensor sparse_gradient(const at::Tensor& grad, const Saved& saved) {
  TORCH_CHECK(!saved.scale_grad_by_freq.toBool(),
              "assay::embedding_bag: scale_grad_by_freq is not supported with sparse gradients");
  // vmap cannot batch sparse tensors.
  bool vmapped = false;
  for_each_tensor({grad, saved.indices, saved.offsets, saved.per_sample_weights, saved.max_indices},
                  [&](const at::Tensor& tensor) { vmapped = vmapped || is_vmapped(tensor); });
  if (vmapped) return dense_gradient(grad, saved);
  const auto [rows, values] =
      saved.max_indices.isNone() ? entry_per_index(grad, saved) : entry_per_winner(grad, saved);
  return at::_sparse_coo_tensor_unsafe_symint(rows.unsqueeze(0), values,
                                              {saved.num_weights.toSymInt(), grad.sym_size(1)},
                                              values.options().layout(at::kSparse));
}

inline Tensors derivative(const GradNode& node, Tensors& grads, Stack& values) {
  const auto saved = [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return Saved{std::move(values[kIndex])...};
  }(std::make_index_sequence<sizeof(Saved) / sizeof(c10::IValue)>());
  const at::Tensor& grad = grads[0];
  Tensors input_grads(2);
  if (node.task_should_compute_output(0)) {
    input_grads[0] =
        saved.sparse.toBool() ? sparse_gradient(grad, saved) : dense_gradient(grad, saved);
  }
  if (node.task_should_compute_output(1)) {
    input_grads[1] = call_op("assay::embedding_bag_per_sample_weights_backward",
                             {grad, saved.weight, saved.indices, saved.offsets,
                              saved.include_last_offset, saved.padding_idx})[0]
                         .toTensor();
  }
  return input_grads;
}

inline void record(const Arguments& arguments, Results results, GradNode& node) {
  const auto [weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights,
              include_last_offset, padding_idx] = arguments.first<9>();
  node.add_input(weight.tensor());
  node.add_input(per_sample_weights.present() ? per_sample_weights.tensor() : at::Tensor());
  node.add_output(results[0].toTensor());
  // Only the gradient of per_sample_weights reads the table, which may otherwise change in place.
  const c10::IValue none;
  const bool max = to_bag_mode(mode.integer()) == BagMode::Max;
  node.set_derivative(derivative,
                      {node.should_compute_output(1) ? weight.value() : none, indices.value(),
                       offsets.value(), scale_grad_by_freq.value(), mode.value(), sparse.value(),
                       per_sample_weights.value(), include_last_offset.value(), padding_idx.value(),
                       weight.tensor().sym_size(0), max ? results[3] : none});
}

}  // namespace assay::torch_ops::embedding_bag
