#include "ops/common/slice_bounds.hpp"
#include "ops/reduce/reduce.hpp"

namespace assay {

std::vector<Bounds> bounds_of(const Reduce& op, const Allowances& allowances) {
  if (!is_float(op.self.dtype)) return {};
  const ErrorModel model(op.self.dtype, allowances);
  const DimMask dims = dim_mask(op.dim, op.self.rank());
  Slices slices(op.self, dims);
  Bounds bounds(slice_count(op.self.sizes, dims));
  for (std::int64_t s = 0; s < std::ssize(bounds); ++s) {
    bounds[s] = reduction_bound(op.reduction, slices[s], model);
  }
  return first_output(std::move(bounds));
}

std::vector<Bounds> bounds_of(const ReduceBackward& op, const Allowances& allowances) {
  const ErrorModel model(op.grad.dtype, allowances);
  const DimMask dims = dim_mask(op.dim, op.input_sizes.size());
  std::optional<SliceReader> self;
  if (is_extremum(op.reduction)) self.emplace(*op.self, dims);

  return first_output(
      bounds_by_slice(op.input_sizes, dims, [&](std::int64_t s, std::span<Bound> bounds) {
        if (op.reduction == Reduction::Sum) return;
        TermSum grad;
        grad.add(real_at(op.grad, s));
        if (!self) {
          std::ranges::fill(bounds, Bound{grad.quotient_bound(model, std::ssize(bounds)).error});
          return;
        }
        bound_shares(grad, (*self)[s], real_at(*op.result, s), model, bounds);
      }));
}

}  // namespace assay
