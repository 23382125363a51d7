#pragma once

#include <ATen/ops/zeros.h>

#include "call.hpp"

// Negated views and zero tensors, whose memory does not hold their values.
namespace assay::torch_ops {

inline at::Tensor with_values_in_memory(const at::Tensor& tensor) {
  if (tensor._is_zerotensor()) {
    return at::zeros({}, tensor.options()).expand_symint(tensor.sym_sizes());
  }
  return tensor.is_neg() ? tensor.clone() : tensor;
}

/// PyTorch's fallbacks for these tensors overwrite the members of a list in place. Autograd shares
/// that list, and would then see copies that need no gradient.
inline void resolve_lazy_tensors(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                                 Stack* stack) {
  const Arguments arguments(op, *stack);
  arguments.check_storages();
  replace_last(*stack, arguments.values().size(),
               map_tensors(arguments.values(), with_values_in_memory));
  constexpr c10::DispatchKeySet kBelow(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::Negative);
  op.redispatchBoxed(keys & kBelow, stack);
}

}  // namespace assay::torch_ops
