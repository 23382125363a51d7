#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <ATen/core/stack.h>

#include <utility>

// The tensors among a call's arguments or results, those in lists included.
namespace assay::torch_ops {

using torch::jit::Stack;

/// Calls `visit` on each defined tensor.
template <class Visit>
void for_each_tensor(at::ArrayRef<c10::IValue> values, Visit visit) {
  for (const c10::IValue& value : values) {
    if (value.isTensor()) {
      if (value.toTensor().defined()) visit(value.toTensor());
    } else if (value.isList()) {
      const auto members = value.toListRef();
      if (!members.empty() && members[0].isTensor()) for_each_tensor(members, visit);
    }
  }
}

/// A copy with `change(tensor)` for each defined tensor, in order. Lists are built anew, because a
/// copy of a list shares its members with the original.
template <class Change>
Stack map_tensors(at::ArrayRef<c10::IValue> values, Change change) {
  const auto changed = [&](const c10::IValue& value) -> at::Tensor {
    return value.toTensor().defined() ? change(value.toTensor()) : at::Tensor();
  };
  Stack copy = values.vec();
  for (c10::IValue& value : copy) {
    if (value.isTensor()) {
      value = changed(value);
    } else if (value.isTensorList()) {
      c10::List<at::Tensor> members;
      for (const c10::IValue& member : value.toListRef()) members.push_back(changed(member));
      value = std::move(members);
    }
  }
  return copy;
}

/// Replaces the last `count` values on `stack`.
inline void replace_last(Stack& stack, std::size_t count, Stack values) {
  torch::jit::drop(stack, count);
  for (c10::IValue& value : values) stack.push_back(std::move(value));
}

}  // namespace assay::torch_ops
