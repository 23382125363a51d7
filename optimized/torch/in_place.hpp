#pragma once

#include <torch/csrc/autograd/variable.h>

#include "autograd.hpp"
#include "lazy_tensors.hpp"

// The kernels of an op that writes its arguments and returns nothing, as an optimiser does.
namespace assay::torch_ops {

/// Calls `visit(name, tensor)` on each tensor that the call writes.
template <class Visit>
void for_each_written(const c10::OperatorHandle& op, const Stack& stack, Visit visit) {
  const at::ArrayRef<c10::IValue> values = Arguments(op, stack).values();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const c10::Argument& formal = op.schema().arguments()[i];
    if (formal.alias_info() == nullptr) continue;
    for_each_tensor(values[i], [&](const at::Tensor& tensor) { visit(formal.name(), tensor); });
  }
}

/// Autograd does not record the step. That is right for a parameter, but would leave the history of
/// any other tensor wrong.
inline void step_outside_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                                  Stack* stack) {
  for_each_tensor(Arguments(op, *stack).values(),
                  [&](const at::Tensor& tensor) { check_no_tangent(op, tensor); });
  for_each_written(op, *stack, [&](const std::string& name, const at::Tensor& tensor) {
    TORCH_CHECK(!c10::GradMode::is_enabled() || tensor.is_leaf(), op.operator_name().name, ": ",
                name, " holds a tensor with a grad_fn, which can change only under no_grad()");
  });
  const at::AutoDispatchBelowAutograd guard;
  op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

/// Lets autograd see that a tensor which it has saved is no longer the same.
inline void count_new_versions(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                               Stack* stack) {
  for_each_written(op, *stack, [](const std::string&, const at::Tensor& tensor) {
    torch::autograd::impl::bump_version(tensor);
  });
  const at::AutoDispatchBelowADInplaceOrView guard;
  op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
}

/// A resolved tensor is a copy, and the step would be lost with it.
inline void resolve_lazy_inputs(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                                Stack* stack) {
  for_each_written(op, *stack, [&](const std::string& name, const at::Tensor& tensor) {
    TORCH_CHECK(!tensor.is_neg() && !tensor._is_zerotensor(), op.operator_name().name, ": ", name,
                " holds a negated view or a zero tensor, which cannot be written");
  });
  resolve_lazy_tensors(op, keys, stack);
}

}  // namespace assay::torch_ops
