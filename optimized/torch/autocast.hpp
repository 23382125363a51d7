#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

#include "call.hpp"

namespace assay::torch_ops {

/// Whether the autocast of `device` runs this call in f32. Otherwise it leaves the call alone.
using AutocastRule = bool (*)(const Arguments& arguments, at::DeviceType device);

/// The rule of PyTorch's sum, softmax and log_softmax.
inline bool f32_on_cuda(const Arguments&, at::DeviceType device) { return device == at::kCUDA; }

class AutocastKernel final : public c10::OperatorKernel {
 public:
  AutocastKernel(AutocastRule runs_in_f32, at::DeviceType device, c10::DispatchKey key)
      : runs_in_f32_(runs_in_f32), device_(device), key_(key) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, Stack* stack) const {
    const c10::impl::ExcludeDispatchKeyGuard guard(key_);
    const Arguments arguments(op, *stack);
    if (runs_in_f32_(arguments, device_)) {
      arguments.check_storages();
      replace_last(*stack, arguments.values().size(), map_tensors(arguments.values(), widened));
    }
    op.callBoxed(stack);
  }

 private:
  static at::Tensor widened(const at::Tensor& tensor) {
    const at::ScalarType dtype = tensor.scalar_type();
    return dtype == at::kHalf || dtype == at::kBFloat16 ? tensor.to(at::kFloat) : tensor;
  }

  AutocastRule runs_in_f32_;
  at::DeviceType device_;
  c10::DispatchKey key_;
};

}  // namespace assay::torch_ops
