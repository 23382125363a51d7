#include <ATen/TensorOperators.h>
#include <ATen/ops/amax.h>
#include <ATen/ops/amin.h>
#include <ATen/ops/div.h>
#include <ATen/ops/mean.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/sum.h>

#include "assay/elements.hpp"
#include "backends/libtorch/aten.hpp"
#include "ops/common/aten_reductions.hpp"
#include "ops/reduce/reduce.hpp"

namespace assay {

using namespace aten;

namespace {

using IntVector = std::vector<std::int64_t>;

IntVector to_vector(const Dims& dims) { return {dims.begin(), dims.end()}; }

/// Sums up a tensor too large to upcast at once, piece by piece along its longest reduced dim.
at::Tensor sum_in_pieces(const Reduce& op, DimMask dims) {
  constexpr std::int64_t kPieceElements = 1 << 22;
  int longest = 0;
  for (int d = 0; d < op.self.rank(); ++d) {
    const bool longer = !contains(dims, longest) || op.self.sizes[d] > op.self.sizes[longest];
    if (contains(dims, d) && longer) longest = d;
  }
  const at::Tensor x = wrap(op.self);
  const std::int64_t step = std::max<std::int64_t>(kPieceElements * x.size(longest) / x.numel(), 1);
  at::Tensor total;
  for (const at::Tensor& piece : x.split(step, longest)) {
    const at::Tensor sum = upcast(view_of(piece)).sum(to_vector(op.dim), op.keepdim);
    total = total.defined() ? total.add_(sum) : sum;
  }
  return total;
}

/// A reduced tensor with size 1 in each reduced dim, so that it broadcasts against the input.
at::Tensor with_kept_dims(const at::Tensor& reduced, const ReduceBackward& op) {
  const DimMask dims = dim_mask(op.dim, op.input_sizes.size());
  return reduced.reshape(to_vector(reduced_sizes(op.input_sizes, dims, true)));
}

std::int64_t slice_length(const ReduceBackward& op) {
  return slice_count(op.input_sizes, ~dim_mask(op.dim, op.input_sizes.size()));
}

}  // namespace

Tensors oracle_of(const Reduce& op) {
  const IntVector dim = to_vector(op.dim);
  if (is_extremum(op.reduction)) return {reduce(op.reduction, wrap(op.self), dim, op.keepdim)};
  constexpr std::int64_t kMaxUpcastElements = 1 << 24;
  if (op.self.numel() <= kMaxUpcastElements) {
    return {reduce(op.reduction, upcast(op.self), dim, op.keepdim)};
  }
  const DimMask dims = dim_mask(op.dim, op.self.rank());
  const at::Tensor sum = sum_in_pieces(op, dims);
  return {op.reduction == Reduction::Mean ? sum / slice_count(op.self.sizes, ~dims) : sum};
}

Tensors oracle_of(const ReduceBackward& op) {
  const at::Tensor grad = with_kept_dims(upcast(op.grad), op);
  const IntVector sizes = to_vector(op.input_sizes);
  if (op.reduction == Reduction::Sum) return {grad.expand(sizes)};
  if (op.reduction == Reduction::Mean) return {(grad / slice_length(op)).expand(sizes)};
  const auto [share, winners] = share_and_winners(
      grad, upcast(*op.self), with_kept_dims(upcast(*op.result), op), to_vector(op.dim));
  return {share * winners};
}

Baseline baseline_of(const Reduce& op) {
  return in_place([reduction = op.reduction, x = wrap(op.self), dim = to_vector(op.dim),
                   keepdim = op.keepdim, out = wrap(op.out)]() mutable {
    switch (reduction) {
      case Reduction::Max: at::amax_out(out, x, dim, keepdim); break;
      case Reduction::Min: at::amin_out(out, x, dim, keepdim); break;
      case Reduction::Mean: at::mean_out(out, x, dim, keepdim); break;
      default: at::sum_out(out, x, dim, keepdim);
    }
  });
}

Baseline baseline_of(const ReduceBackward& op) {
  // Broadcasting in the compositions below would hide a bad shape, which is no fault of LibTorch's.
  validate(op);
  const at::Tensor grad = with_kept_dims(wrap(op.grad), op);
  at::Tensor out = wrap(op.grad_input);
  if (op.reduction == Reduction::Sum) return in_place([=] { out.copy_(grad); });
  if (op.reduction == Reduction::Mean) {
    return in_place([=, n = slice_length(op)] { out.copy_(grad / n); });
  }
  return in_place([=, x = wrap(*op.self), result = with_kept_dims(wrap(*op.result), op),
                   dim = to_vector(op.dim)]() mutable {
    const auto [share, winners] = share_and_winners(grad, x, result, dim);
    at::mul_out(out, share, winners);
  });
}

}  // namespace assay
