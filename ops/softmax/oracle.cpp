#include <ATen/TensorOperators.h>
#include <ATen/ops/_log_softmax.h>
#include <ATen/ops/_log_softmax_backward_data.h>
#include <ATen/ops/_softmax.h>
#include <ATen/ops/_softmax_backward_data.h>
#include <ATen/ops/exp.h>
#include <ATen/ops/sub.h>

#include <cmath>

#include "backends/libtorch/aten.hpp"
#include "ops/softmax/softmax.hpp"

namespace assay {

using namespace aten;

namespace {

at::Tensor cgf_exponent(const at::Tensor& x, std::int64_t dim) {
  const at::Tensor centred = x - x.mean(dim, true);
  const double log_n = x.dim() == 0 ? 0 : std::log(x.size(dim));
  return centred.sub_(centred.square().mean(dim, true).div_(2).add_(log_n));
}

/// The two terms of cgf_softmax's gradient, the second to be subtracted from the first.
std::pair<at::Tensor, at::Tensor> cgf_gradient_terms(const at::Tensor& grad, const at::Tensor& y,
                                                     const at::Tensor& x, std::int64_t dim) {
  const at::Tensor weighted = grad * y;
  return {weighted, (x - x.mean(dim, true)).add_(1).mul_(weighted.mean(dim, true))};
}

}  // namespace

Tensors oracle_of(const Softmax& op) {
  const at::Tensor x = upcast(op.self);
  if (op.kind == SoftmaxKind::Cgf) return {cgf_exponent(x, op.dim).exp_()};
  return {op.kind == SoftmaxKind::Log ? at::_log_softmax(x, op.dim, false)
                                      : at::_softmax(x, op.dim, false)};
}

Tensors oracle_of(const SoftmaxBackward& op) {
  const at::Tensor grad = upcast(op.grad);
  const at::Tensor y = upcast(op.output);
  if (op.kind == SoftmaxKind::Cgf) {
    const auto [first, second] = cgf_gradient_terms(grad, y, upcast(*op.self), op.dim);
    return {first - second};
  }
  return {op.kind == SoftmaxKind::Log ? at::_log_softmax_backward_data(grad, y, op.dim, at::kDouble)
                                      : at::_softmax_backward_data(grad, y, op.dim, at::kDouble)};
}

Baseline baseline_of(const Softmax& op) {
  return in_place([kind = op.kind, dim = op.dim, x = wrap(op.self), out = wrap(op.out)]() mutable {
    switch (kind) {
      case SoftmaxKind::Plain: at::_softmax_out(out, x, dim, false); break;
      case SoftmaxKind::Log: at::_log_softmax_out(out, x, dim, false); break;
      case SoftmaxKind::Cgf: at::exp_out(out, cgf_exponent(widen(x), dim));
    }
  });
}

Baseline baseline_of(const SoftmaxBackward& op) {
  if (op.kind == SoftmaxKind::Cgf) validate(op);
  return in_place([kind = op.kind, dim = op.dim, grad = wrap(op.grad), y = wrap(op.output),
                   x = op.self ? wrap(*op.self) : at::Tensor(),
                   out = wrap(op.grad_input)]() mutable {
    if (kind == SoftmaxKind::Plain) {
      at::_softmax_backward_data_out(out, grad, y, dim, grad.scalar_type());
    } else if (kind == SoftmaxKind::Log) {
      at::_log_softmax_backward_data_out(out, grad, y, dim, grad.scalar_type());
    } else {
      const auto [first, second] = cgf_gradient_terms(widen(grad), widen(y), widen(x), dim);
      at::sub_out(out, first, second);
    }
  });
}

}  // namespace assay
