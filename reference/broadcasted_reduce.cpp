#include <vector>

#include "assay/reference.hpp"
#include "wide.hpp"

namespace assay::reference {
namespace {

void fill(const OutputView& out, Wide value) {
  for (std::int64_t i = 0; i < out.numel(); ++i) put(out, i, value);
}

/// out[i] = grad times the product of every x but x[i]. No division, so zeros need no care.
void scale_products_of_others(Wide grad, const TensorView& x, const OutputView& out) {
  const std::int64_t n = x.numel();
  std::vector<Wide> after(n, 1);
  for (std::int64_t i = n - 1; i > 0; --i) after[i - 1] = after[i] * get(x, i);
  Wide before = 1;
  for (std::int64_t i = 0; i < n; ++i) {
    put(out, i, grad * (before * after[i]));
    before *= get(x, i);
  }
}

}  // namespace

void run(const BroadcastedReduce& op) {
  validate(op);
  const DimMask dims = dim_mask({op.dim}, op.self.rank());
  for (std::int64_t s = 0; s < slice_count(op.self.sizes, dims); ++s) {
    const TensorView x = slice_at(op.self, dims, s);
    const OutputView out = slice_at(op.out, dims, s);
    if (is_float(x.dtype)) {
      fill(out, reduce_reals(op.reduction, x));
    } else {
      const std::int64_t result = reduce_integers(op.reduction, x);
      for (std::int64_t i = 0; i < out.numel(); ++i) set_integer(out, i, result);
    }
  }
}

void run(const BroadcastedReduceBackward& op) {
  validate(op);
  const DimMask dims = dim_mask({op.dim}, op.self.rank());
  for (std::int64_t s = 0; s < slice_count(op.self.sizes, dims); ++s) {
    const TensorView x = slice_at(op.self, dims, s);
    const OutputView out = slice_at(op.grad_input, dims, s);
    const Wide total = reduce_reals(Reduction::Sum, slice_at(op.grad, dims, s));
    switch (op.reduction) {
      case Reduction::Sum: fill(out, total); break;
      case Reduction::Mean: fill(out, total / x.numel()); break;
      case Reduction::Prod: scale_products_of_others(total, x, out); break;
      case Reduction::Max:
      case Reduction::Min: share_among_ties(total, x, reduce_reals(op.reduction, x), out);
    }
  }
}

}  // namespace assay::reference
