#pragma once

#include "operator.hpp"
#include "ops/dense_vmap.hpp"

namespace assay::torch_ops::softmax {

template <SoftmaxKind kKind>
void forward(Call& call) {
  const auto [self, dim] = call.first<2>();
  Softmax op{.kind = kKind, .self = self.view(), .dim = dim.integer()};
  call.run(op, op.out);
}

template <SoftmaxKind kKind>
void backward(Call& call) {
  const auto [grad, output, dim] = call.first<3>();
  SoftmaxBackward op{
      .kind = kKind, .grad = grad.view(), .output = output.view(), .dim = dim.integer()};
  call.run(op, op.grad_input);
}

inline void cgf_backward(Call& call) {
  const auto [grad, output, self, dim] = call.first<4>();
  SoftmaxBackward op{.kind = SoftmaxKind::Cgf,
                     .grad = grad.view(),
                     .output = output.view(),
                     .self = self.view(),
                     .dim = dim.integer()};
  call.run(op, op.grad_input);
}

inline void record(const Arguments& arguments, Results results, GradNode& node) {
  const auto [self, dim] = arguments.first<2>();
  node.use_backward_op(self, results, {results[0], dim.value()});
}

inline void record_cgf(const Arguments& arguments, Results results, GradNode& node) {
  const auto [self, dim] = arguments.first<2>();
  node.use_backward_op(self, results, {results[0], self.value(), dim.value()});
}

inline constexpr auto kOperators = std::to_array<Operator>({
    {"softmax(Tensor self, int dim) -> Tensor", forward<SoftmaxKind::Plain>, shaped_like<0>,
     shift_dims, record, f32_on_cuda},
    {"log_softmax(Tensor self, int dim) -> Tensor", forward<SoftmaxKind::Log>, shaped_like<0>,
     shift_dims, record, f32_on_cuda},
    {"cgf_softmax(Tensor self, int dim) -> Tensor", forward<SoftmaxKind::Cgf>, shaped_like<0>,
     shift_dims, record_cgf, f32_on_cuda},
    {"softmax_backward(Tensor grad, Tensor output, int dim) -> Tensor",
     backward<SoftmaxKind::Plain>, shaped_like<0>, shift_dims},
    {"log_softmax_backward(Tensor grad, Tensor output, int dim) -> Tensor",
     backward<SoftmaxKind::Log>, shaped_like<0>, shift_dims},
    {"cgf_softmax_backward(Tensor grad, Tensor output, Tensor self, int dim) -> Tensor",
     cgf_backward, shaped_like<0>, shift_dims},
});

}  // namespace assay::torch_ops::softmax
