#include <ATen/ops/cat.h>
#include <ATen/ops/ones_like.h>

#include "backends/libtorch/aten.hpp"
#include "ops/broadcasted_reduce/broadcasted_reduce.hpp"
#include "ops/common/aten_reductions.hpp"

namespace assay {

using namespace aten;

namespace {

at::Tensor products_before(const at::Tensor& x, std::int64_t dim) {
  const at::Tensor shifted = x.narrow(dim, 0, x.size(dim) - 1);
  return at::cat({at::ones_like(x.narrow(dim, 0, 1)), shifted}, dim).cumprod(dim);
}

/// A gradient that is constant along `dim` is returned without being expanded along it.
at::Tensor broadcasted_gradient(Reduction reduction, const at::Tensor& grad, const at::Tensor& x,
                                std::int64_t dim) {
  if (reduction == Reduction::Mean) return grad.mean(dim, true);
  at::Tensor total = grad.sum(dim, true);
  if (reduction == Reduction::Sum || x.numel() == 0) return total;
  if (reduction == Reduction::Prod) {
    if (x.dim() == 0) return total;
    return total * (products_before(x, dim) * products_before(x.flip(dim), dim).flip(dim));
  }
  const auto [share, winners] = share_and_winners(total, x, reduce(reduction, x, dim, true), dim);
  return share * winners;
}

}  // namespace

Tensors oracle_of(const BroadcastedReduce& op) {
  const at::Tensor x = upcast(op.self);
  if (x.numel() == 0) return {x};
  return {reduce(op.reduction, x, op.dim, true).to(x.scalar_type()).expand_as(x)};
}

Tensors oracle_of(const BroadcastedReduceBackward& op) {
  const at::Tensor x = upcast(op.self);
  return {broadcasted_gradient(op.reduction, upcast(op.grad), x, op.dim).expand_as(x)};
}

Baseline baseline_of(const BroadcastedReduce& op) {
  return in_place([reduction = op.reduction, x = wrap(op.self), dim = op.dim, out = wrap(op.out)] {
    // ATen rejects the maximum of an empty slice, and the output is empty anyway.
    const bool skip_extremum = x.numel() == 0 && is_extremum(reduction);
    out.copy_(reduce(skip_extremum ? Reduction::Sum : reduction, x, dim, true));
  });
}

Baseline baseline_of(const BroadcastedReduceBackward& op) {
  validate(op);
  return in_place([reduction = op.reduction, grad = wrap(op.grad), x = wrap(op.self), dim = op.dim,
                   out = wrap(op.grad_input)] {
    // A sum or mean is a single ATen op, which accumulates in f32 by itself.
    const bool composed = reduction != Reduction::Sum && reduction != Reduction::Mean;
    out.copy_(composed ? broadcasted_gradient(reduction, widen(grad), widen(x), dim)
                       : broadcasted_gradient(reduction, grad, x, dim));
  });
}

}  // namespace assay
