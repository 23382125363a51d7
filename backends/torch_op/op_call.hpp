#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "backends/libtorch/aten.hpp"
#include "backends/user/user_function.hpp"

namespace assay {

/// One call of a registered op through the dispatcher, with its arguments ready.
class OpCall {
 public:
  OpCall(c10::OperatorHandle op, const Invocation& invocation, bool guarded);

  /// Throws Declined for a c10::NotImplementedError, and FatalFault for a stray write.
  void run();

  std::vector<TensorView> results();

 private:
  void run_unguarded();
  aten::Tensors gradients(const aten::Tensors& outputs) const;

  c10::OperatorHandle op_;
  bool guarded_;
  DType result_dtype_;
  torch::jit::Stack arguments_;
  aten::Tensors variables_;
  aten::Tensors output_gradients_;
  bool differentiates_;
  bool sparse_;
  aten::Tensors results_;
};

}  // namespace assay
