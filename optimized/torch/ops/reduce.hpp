#pragma once

#include <ATen/WrapDimUtilsMulti.h>

#include "operator.hpp"
#include "ops/dense_vmap.hpp"

namespace assay::torch_ops::reduce {

template <Reduction kReduction>
void forward(Call& call) {
  const auto [self, dim, keepdim] = call.first<3>();
  Reduce op{
      .reduction = kReduction, .self = self.view(), .dim = dim.dims(), .keepdim = keepdim.flag()};
  call.run(op, op.out);
}

template <Reduction kReduction>
void linear_backward(Call& call) {
  const auto [grad, input_sizes, dim, keepdim] = call.first<4>();
  ReduceBackward op{.reduction = kReduction,
                    .grad = grad.view(),
                    .input_sizes = input_sizes.dims(),
                    .dim = dim.dims(),
                    .keepdim = keepdim.flag()};
  call.run(op, op.grad_input);
}

template <Reduction kReduction>
void extremum_backward(Call& call) {
  const auto [grad, self, result, dim, keepdim] = call.first<5>();
  const TensorView input = self.view();
  ReduceBackward op{.reduction = kReduction,
                    .grad = grad.view(),
                    .input_sizes = input.sizes,
                    .dim = dim.dims(),
                    .keepdim = keepdim.flag(),
                    .self = input,
                    .result = result.view()};
  call.run(op, op.grad_input);
}

/// As dim_mask, but for any rank, since symbolic calls have not been checked.
inline auto reduced_dims(at::IntArrayRef dim, std::size_t rank) {
  return at::dim_list_to_bitset(dim.empty() ? at::OptionalIntArrayRef() : dim, rank);
}

template <Reduction kReduction>
void forward_outputs(Call& call) {
  const auto [self, dim, keepdim] = call.first<3>();
  const c10::SymIntArrayRef input_sizes = self.tensor().sym_sizes();
  const auto reduced = reduced_dims(dim.integers(), input_sizes.size());
  at::SymDimVector sizes;
  for (std::size_t d = 0; d < input_sizes.size(); ++d) {
    if (!reduced[d] || keepdim.flag()) sizes.push_back(reduced[d] ? 1 : input_sizes[d]);
  }
  const bool widens = kReduction == Reduction::Sum && !self.tensor().is_floating_point();
  call.add_result(symbolic_tensor(sizes, widens ? at::kLong : self.tensor().scalar_type()));
}

inline void linear_backward_outputs(Call& call) {
  const auto [grad, input_sizes] = call.first<2>();
  call.add_result(
      symbolic_tensor(input_sizes.value().toSymIntVector(), grad.tensor().scalar_type()));
}

/// A broadcast view of the gradient, as in PyTorch. sum_backward would write all of it out.
inline Tensors sum_derivative(const GradNode& node, Tensors& grads, Stack& saved) {
  const std::vector<c10::SymInt> sizes = saved[0].toSymIntVector();
  const auto reduced = reduced_dims(saved[1].toDimVector(), sizes.size());
  const bool keepdim = saved[2].toBool();
  at::Tensor grad = std::move(grads[0]);
  check_storage(node.name(), "grad", grad);
  for (std::int64_t d = 0; d < std::ssize(sizes); ++d) {
    if (reduced[d] && !keepdim) grad = grad.unsqueeze(d);
  }
  return {grad.expand_symint(sizes)};
}

template <GradNode::Derivative kDerivative>
void record_linear(const Arguments& arguments, Results results, GradNode& node) {
  const auto [self, dim, keepdim] = arguments.first<3>();
  node.add_input(self.tensor());
  node.add_output(results[0].toTensor());
  node.set_derivative(kDerivative, {self.tensor().sym_sizes(), dim.value(), keepdim.value()});
}

inline void record_extremum(const Arguments& arguments, Results results, GradNode& node) {
  const auto [self, dim, keepdim] = arguments.first<3>();
  node.use_backward_op(self, results, {self.value(), results[0], dim.value(), keepdim.value()});
}

inline constexpr auto kOperators = std::to_array<Operator>({
    {"sum(Tensor self, int[] dim=[], bool keepdim=False) -> Tensor", forward<Reduction::Sum>,
     forward_outputs<Reduction::Sum>, shift_dims, record_linear<sum_derivative>, f32_on_cuda},
    {"mean(Tensor self, int[] dim=[], bool keepdim=False) -> Tensor", forward<Reduction::Mean>,
     forward_outputs<Reduction::Mean>, shift_dims, record_linear<GradNode::call_backward_op>},
    {"amax(Tensor self, int[] dim=[], bool keepdim=False) -> Tensor", forward<Reduction::Max>,
     forward_outputs<Reduction::Max>, shift_dims, record_extremum},
    {"amin(Tensor self, int[] dim=[], bool keepdim=False) -> Tensor", forward<Reduction::Min>,
     forward_outputs<Reduction::Min>, shift_dims, record_extremum},
    {"sum_backward(Tensor grad, SymInt[] input_sizes, int[] dim=[], bool keepdim=False) -> Tensor",
     linear_backward<Reduction::Sum>, linear_backward_outputs, shift_dims},
    {"mean_backward(Tensor grad, SymInt[] input_sizes, int[] dim=[], bool keepdim=False) -> Tensor",
     linear_backward<Reduction::Mean>, linear_backward_outputs, shift_dims},
    {"amax_backward(Tensor grad, Tensor self, Tensor result, int[] dim=[], "
     "bool keepdim=False) -> Tensor",
     extremum_backward<Reduction::Max>, shaped_like<1>, shift_dims},
    {"amin_backward(Tensor grad, Tensor self, Tensor result, int[] dim=[], "
     "bool keepdim=False) -> Tensor",
     extremum_backward<Reduction::Min>, shaped_like<1>, shift_dims},
});

}  // namespace assay::torch_ops::reduce
