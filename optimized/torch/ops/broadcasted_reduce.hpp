#pragma once

#include "operator.hpp"
#include "ops/dense_vmap.hpp"

namespace assay::torch_ops::broadcasted_reduce {

inline void forward(Call& call) {
  const auto [self, dim, reduction] = call.first<3>();
  BroadcastedReduce op{
      .self = self.view(), .dim = dim.integer(), .reduction = to_reduction(reduction.text())};
  call.run(op, op.out);
}

inline void backward(Call& call) {
  const auto [grad, self, dim, reduction] = call.first<4>();
  BroadcastedReduceBackward op{.grad = grad.view(),
                               .self = self.view(),
                               .dim = dim.integer(),
                               .reduction = to_reduction(reduction.text())};
  call.run(op, op.grad_input);
}

/// Sum and mean need only the shape of `self`. The gradient has that too, so `self` is not kept.
inline Tensors linear_derivative(const GradNode& node, Tensors& grads, Stack& saved) {
  saved.emplace(saved.begin(), grads[0]);
  return GradNode::call_backward_op(node, grads, saved);
}

inline void record(const Arguments& arguments, Results results, GradNode& node) {
  const auto [self, dim, reduction] = arguments.first<3>();
  if (reduction.text() == name_of(Reduction::Sum) || reduction.text() == name_of(Reduction::Mean)) {
    node.add_input(self.tensor());
    node.add_output(results[0].toTensor());
    node.set_derivative(linear_derivative, {dim.value(), reduction.value()});
  } else {
    node.use_backward_op(self, results, {self.value(), dim.value(), reduction.value()});
  }
}

/// As PyTorch's op for the same reduction.
inline bool runs_in_f32(const Arguments& arguments, at::DeviceType device) {
  const std::string_view reduction = arguments[2].text();
  return reduction == name_of(Reduction::Prod) ||
         (reduction == name_of(Reduction::Sum) && device == at::kCUDA);
}

inline constexpr auto kOperators = std::to_array<Operator>({
    {R"(broadcasted_reduce(Tensor self, int dim, str reduction="sum") -> Tensor)", forward,
     shaped_like<0>, shift_dims, record, runs_in_f32},
    {"broadcasted_reduce_backward(Tensor grad, Tensor self, int dim, "
     R"(str reduction="sum") -> Tensor)",
     backward, shaped_like<1>, shift_dims},
});

}  // namespace assay::torch_ops::broadcasted_reduce
