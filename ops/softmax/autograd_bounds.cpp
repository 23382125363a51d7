#include <algorithm>
#include <cmath>

#include "ops/common/slice_bounds.hpp"
#include "ops/softmax/softmax.hpp"

namespace assay::ops::softmax {
namespace {

using Slice = std::span<const double>;

/// For each element, how far a correct kernel's own output can be from the case's saved output.
OwnedTensor drift_of(const TensorView& saved, const ExpectedOutput& forward,
                     const Allowances& allowances) {
  const FloatFormat format = format_of(saved.dtype);
  const double underflow = allowances.ftz ? format.smallest_normal() : format.smallest();
  const OwnedTensor drift = allocate_tensor({DType::F64, saved.sizes});
  for (std::int64_t i = 0; i < saved.numel(); ++i) {
    const double truth = real_at(forward.values.view, i);
    const double error = forward.bounds.empty() ? 0 : forward.bounds[i].error;
    const double rounding = format.unit_roundoff() * (std::abs(truth) + error) + underflow;
    set_real(drift.view, i, std::abs(real_at(saved, i) - truth) + error + rounding);
  }
  return drift;
}

/// Adds what that drift can change in each gradient a - T f.
void add_drift(SoftmaxKind kind, Slice g, Slice y, Slice x, Slice drift, std::span<Bound> bounds) {
  const auto n = static_cast<double>(g.size());
  double total = 0, total_drift = 0, mean = 0;
  for (std::size_t i = 0; i < g.size(); ++i) {
    total += std::abs(g[i]) * (kind == SoftmaxKind::Log ? 1 : y[i]);
    total_drift += std::abs(g[i]) * drift[i];
    mean += x[i] / n;
  }
  for (std::size_t i = 0; i < g.size(); ++i) {
    double& error = bounds[i].error;
    if (kind == SoftmaxKind::Plain) {
      error += (std::abs(g[i]) + total) * drift[i] + total_drift * (y[i] + drift[i]);
    } else if (kind == SoftmaxKind::Cgf) {
      error += std::abs(g[i]) * drift[i] + total_drift / n * (1 + std::abs(x[i] - mean));
    } else if (std::isfinite(y[i])) {
      error += total * std::exp(y[i] + drift[i]) * -std::expm1(-drift[i]);
    }
  }
}

/// If the forward pass subtracts the maximum, autograd adds the sum of the slice's gradients to the
/// maximum's gradient. That sum is zero except for rounding errors.
void add_path_through_maximum(Slice x, Slice gradient, const ErrorModel& model,
                              std::span<Bound> bounds) {
  double error = sum_of(gradient).bound(model).error;
  for (const Bound& bound : bounds) error += bound.error;
  const double maximum = std::ranges::max(x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    // The other elements get that sum times zero, which is NaN if the sum overflows.
    if (x[i] == maximum || Bound{error}.is_unproven()) bounds[i].error += error;
  }
}

}  // namespace

void widen_for_own_forward(const SoftmaxBackward& op, const Call& forward, Oracle oracle,
                           const Allowances& allowances, ExpectedOutput& expected) {
  const OwnedTensor drifts = drift_of(
      op.output, forward.test_case->op->expect(forward, oracle, allowances).front(), allowances);
  const OwnedTensor errors = allocate_tensor({DType::F64, op.grad.sizes});
  for (std::size_t i = 0; i < expected.bounds.size(); ++i) {
    set_real(errors.view, static_cast<std::int64_t>(i), expected.bounds[i].error);
  }

  const ErrorModel model(op.grad.dtype, allowances);
  const DimMask dims = dim_mask({op.dim}, op.grad.rank());
  SliceReader g(op.grad, dims), y(op.output, dims), x(forward.inputs.front(), dims);
  SliceReader drift(drifts.view, dims), error(errors.view, dims);
  SliceReader gradient(expected.values.view, dims);
  expected.bounds =
      bounds_by_slice(op.grad.sizes, dims, [&](std::int64_t s, std::span<Bound> bounds) {
        std::ranges::transform(error[s], bounds.begin(), [](double e) { return Bound{e}; });
        // The gradient is then NaN throughout, however it is computed.
        if (std::ranges::any_of(y[s], [](double value) { return std::isnan(value); })) return;
        add_drift(op.kind, g[s], y[s], x[s], drift[s], bounds);
        if (op.kind != SoftmaxKind::Cgf) add_path_through_maximum(x[s], gradient[s], model, bounds);
      });
}

}  // namespace assay::ops::softmax
