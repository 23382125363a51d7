#pragma once

#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>

#include <initializer_list>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "call.hpp"
#include "node_versions.hpp"

namespace assay::torch_ops {

inline void check_no_tangent(const c10::OperatorHandle& op, const at::Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(!torch::autograd::isFwGradDefined(tensor), op.operator_name().name,
                              " does not support forward-mode differentiation");
}

using Tensors = std::vector<at::Tensor>;
using Results = at::ArrayRef<c10::IValue>;

/// Calls an op through the dispatcher, so that torch.compile and the profiler see it.
inline Stack call_op(const std::string& name, Stack stack) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), "").callBoxed(stack);
  return stack;
}

/// One call in the autograd graph. It is built as PyTorch's own nodes are, and not on
/// torch::autograd::Function, which is slower to call and which torch.func refuses.
class GradNode final : public NodeWithTensors<torch::autograd::Node> {
 public:
  /// Takes a gradient for each output and the saved values, and gives a gradient for each input.
  /// Gradients may be undefined, but those that it takes never all are.
  using Derivative = Tensors (*)(const GradNode& node, Tensors& grads, Stack& saved);

  explicit GradNode(const c10::OperatorHandle& forward) : forward_(forward) {}

  /// `input` may be undefined.
  void add_input(const at::Tensor& input) {
    add_next_edge(input.defined() ? torch::autograd::impl::gradient_edge(input)
                                  : torch::autograd::Edge());
  }

  /// `output` may be undefined, to hold the place of one that has no gradient.
  void add_output(const at::Tensor& output) { torch::autograd::set_history(output, getptr()); }

  /// Keeps `value` for the derivative. An output must have been added before it is saved.
  void save(const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) {
      const at::Tensor& tensor = value.toTensor();
      const bool is_output = torch::autograd::impl::grad_fn_unsafe(tensor) == this;
      tensors_.emplace_back(values_.size(), torch::autograd::SavedVariable(tensor, is_output));
      values_.emplace_back();
    } else {
      values_.push_back(value);
    }
  }

  void set_derivative(Derivative derivative, std::initializer_list<c10::IValue> saved = {}) {
    derivative_ = derivative;
    values_.reserve(saved.size());
    for (const c10::IValue& value : saved) save(value);
  }

  /// For an op with one input and one output, whose gradient is `OP_backward(grad, saved...)`.
  void use_backward_op(Argument input, Results results, std::initializer_list<c10::IValue> saved) {
    add_input(input.tensor());
    add_output(results[0].toTensor());
    set_derivative(call_backward_op, saved);
  }

  static Tensors call_backward_op(const GradNode& node, Tensors& grads, Stack& saved) {
    saved.emplace(saved.begin(), std::move(grads[0]));
    return {call_op(node.name(), std::move(saved))[0].toTensor()};
  }

  const std::string& forward_name() const { return forward_.operator_name().name; }
  std::string name() const override { return forward_name() + "_backward"; }

  void release_variables() override {
    const std::scoped_lock lock(mutex_);
    for (auto& [place, tensor] : tensors_) tensor.reset_data();
  }

 protected:
  Tensors apply(Tensors&& grads) override {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::none_of(grads, &at::Tensor::defined)) return Tensors(num_outputs());
    for (at::Tensor& grad : grads) {
      if (grad.defined() && grad.is_sparse()) grad = grad.to_dense();
    }
    Stack saved = values_;
    for (const auto& [place, tensor] : tensors_) saved[place] = tensor.unpack(getptr());
    return derivative_(*this, grads, saved);
  }

 private:
  c10::OperatorHandle forward_;
  Derivative derivative_ = nullptr;
  Stack values_;  ///< With None in the place of each tensor.
};

/// For the backward ops, whose own gradient would otherwise silently count as zero.
inline void record_no_derivative(const Arguments& arguments, Results results, GradNode& node) {
  for_each_tensor(arguments.values(), [&](const at::Tensor& input) { node.add_input(input); });
  for_each_tensor(results, [&](const at::Tensor& output) {
    if (output.is_floating_point()) node.add_output(output);
  });
  node.set_derivative([](const GradNode& node, Tensors&, Stack&) -> Tensors {
    C10_THROW_ERROR(NotImplementedError,
                    node.forward_name() + " has no derivative: double backward is not supported");
  });
}

}  // namespace assay::torch_ops
