#include <algorithm>

#include "ops/broadcasted_reduce/broadcasted_reduce.hpp"
#include "ops/common/slice_bounds.hpp"

namespace assay {
namespace {

double extremum_of(std::span<const double> x, Reduction reduction) {
  const auto nan = std::ranges::find_if(x, [](double value) { return std::isnan(value); });
  if (nan != x.end()) return *nan;
  return reduction == Reduction::Max ? std::ranges::max(x) : std::ranges::min(x);
}

/// Bounds G times the product of the other elements, also as G times the full product over x[i].
void bound_product_gradient(const TermSum& grad, std::span<const double> x, const ErrorModel& model,
                            std::span<Bound> bounds) {
  const Bound total = grad.bound(model);
  const double largest_total = (std::abs(grad.value()) + total.error) * (1 + 3 * model.u);
  // Rounding up must not turn a finite G into an infinity, for which the result would be exact.
  if (total.is_unproven() || (std::isfinite(grad.value()) && !std::isfinite(largest_total))) {
    std::ranges::fill(bounds, Bound::unproven());
    return;
  }
  Factors all;
  for (const double factor : x) all.add(factor);
  // A factor that represents G, which is known only within its bound. It is neither a whole number
  // nor a power of two, so it always counts as rounding.
  Factors with_total = all;
  with_total.add(largest_total);

  for (std::size_t i = 0; i < x.size(); ++i) {
    const Factors others = all.without(x[i]);
    // The result is unproven if a kernel may divide by an infinity or a NaN, or multiply an
    // infinity by a G that may be zero.
    const bool sign_unknown = total.error > 0 && std::abs(grad.value()) <= 2 * total.error;
    if (!std::isfinite(x[i]) || (others.has_infinity() && sign_unknown)) {
      bounds[i] = Bound::unproven();
      continue;
    }
    // Two more roundings cover multiplying by x[i] and dividing by it again.
    double error = with_total.without(x[i]).bound(model, 2).error;
    if (x[i] != 0) error = std::max(error, with_total.bound(model, 1).error / std::abs(x[i]));
    if (total.error > 0) error += 2 * total.error * others.magnitude();
    bounds[i].error = error;
  }
}

}  // namespace

std::vector<Bounds> bounds_of(const BroadcastedReduce& op, const Allowances& allowances) {
  if (!is_float(op.self.dtype)) return {};
  const ErrorModel model(op.self.dtype, allowances);
  const DimMask dims = dim_mask({op.dim}, op.self.rank());
  Slices slices(op.self, dims);
  return first_output(
      bounds_by_slice(op.self.sizes, dims, [&](std::int64_t s, std::span<Bound> bounds) {
        std::ranges::fill(bounds, reduction_bound(op.reduction, slices[s], model));
      }));
}

std::vector<Bounds> bounds_of(const BroadcastedReduceBackward& op, const Allowances& allowances) {
  const ErrorModel model(op.self.dtype, allowances);
  const DimMask dims = dim_mask({op.dim}, op.self.rank());
  SliceReader grads(op.grad, dims);
  SliceReader self(op.self, dims);
  return first_output(
      bounds_by_slice(op.self.sizes, dims, [&](std::int64_t s, std::span<Bound> bounds) {
        const TermSum grad = sum_of(grads[s]);
        if (op.reduction == Reduction::Prod) {
          bound_product_gradient(grad, self[s], model, bounds);
        } else if (is_extremum(op.reduction)) {
          const auto x = self[s];
          bound_shares(grad, x, extremum_of(x, op.reduction), model, bounds);
        } else {
          const Bound total = op.reduction == Reduction::Sum
                                  ? grad.bound(model)
                                  : grad.quotient_bound(model, grad.terms());
          std::ranges::fill(bounds, Bound{total.error});
        }
      }));
}

}  // namespace assay
