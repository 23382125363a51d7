#include <ATen/TensorOperators.h>
#include <ATen/ops/native_layer_norm.h>
#include <ATen/ops/native_layer_norm_backward.h>
#include <ATen/ops/rms_norm.h>

#include "backends/libtorch/aten.hpp"
#include "ops/norms/norms.hpp"

namespace assay {
namespace {

struct AtenNormInputs {
  template <class Struct>
  explicit AtenNormInputs(const Struct& op) : x(aten::wrap(op.self)), eps(op.eps) {
    if (op.weight) weight = aten::wrap(*op.weight);
    if (op.bias) bias = aten::wrap(*op.bias);
  }

  std::int64_t length() const { return x.size(-1); }
  /// The output, the means and the scales.
  auto layer_norm() const { return at::native_layer_norm(x, length(), weight, bias, eps); }

  at::Tensor x;
  std::optional<at::Tensor> weight, bias;
  double eps;
};

/// LibTorch has no CPU kernel for it, so this is a short chain of ops in f32.
aten::Baseline rms_gradients(const AtenNormInputs& in, const at::Tensor& grad) {
  using aten::widen;
  const at::Tensor scale = widen(in.x).square().mean(-1, true).add_(in.eps).rsqrt_();
  return {[=]() -> aten::Tensors {
    const at::Tensor y = widen(in.x) * scale, upstream = widen(grad);
    const at::Tensor g = in.weight ? upstream * widen(*in.weight) : upstream;
    const at::Tensor of_x = g.addcmul(y, (g * y).mean(-1, true), -1).mul_(scale);
    const at::Tensor of_weight =
        in.weight ? (upstream * y).sum_to_size(in.length()) : y.new_empty(0);
    return {of_x.to(grad.scalar_type()), of_weight.to(grad.scalar_type())};
  }};
}

}  // namespace

aten::Baseline baseline_of(const Norm& op) {
  const AtenNormInputs in(op);
  if (op.kind == NormKind::Layer) return {[in] { return aten::Tensors{get<0>(in.layer_norm())}; }};
  return {[in] { return aten::Tensors{at::rms_norm(in.x, in.length(), in.weight, in.eps)}; }};
}

/// PyTorch saves each row's statistics in the forward pass, so finding them is not timed.
aten::Baseline baseline_of(const NormBackward& op) {
  validate(op);
  const AtenNormInputs in(op);
  const at::Tensor grad = aten::wrap(op.grad_out);
  if (op.kind == NormKind::Rms) return rms_gradients(in, grad);
  const auto saved = in.layer_norm();
  return {[=, mean = get<1>(saved), scale = get<2>(saved), none = grad.new_empty(0)] {
    const auto [of_x, of_weight, of_bias] =
        at::native_layer_norm_backward(grad, in.x, in.length(), mean, scale, in.weight, in.bias,
                                       {true, in.weight.has_value(), in.bias.has_value()});
    return aten::Tensors{of_x, in.weight ? of_weight : none, in.bias ? of_bias : none};
  }};
}

}  // namespace assay
