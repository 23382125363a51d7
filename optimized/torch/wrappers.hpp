#pragma once

#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/functorch/TensorWrapper.h>

// Each torch.func transform wraps the tensors that pass through it.
namespace assay::torch_ops {

/// The tensor inside `tensor`, or null if that is no wrapper.
inline const at::Tensor* wrapped_by(const at::Tensor& tensor) {
  if (const auto* batched = at::functorch::maybeGetBatchedImpl(tensor)) return &batched->value();
  const auto* wrapper = at::functorch::maybeGetTensorWrapper(tensor);
  return wrapper != nullptr ? &wrapper->value() : nullptr;
}

inline at::Tensor innermost(const at::Tensor& tensor) {
  const at::Tensor* inner = wrapped_by(tensor);
  return inner != nullptr ? innermost(*inner) : tensor;
}

/// Whether any vmap, at whatever depth, runs over `tensor`.
inline bool is_vmapped(const at::Tensor& tensor) {
  const at::Tensor* inner = wrapped_by(tensor);
  return inner != nullptr && (at::functorch::isBatchedTensor(tensor) || is_vmapped(*inner));
}

}  // namespace assay::torch_ops
