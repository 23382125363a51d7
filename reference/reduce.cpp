#include "assay/reference.hpp"
#include "wide.hpp"

namespace assay::reference {

void run(const Reduce& op) {
  validate(op);
  const DimMask dims = dim_mask(op.dim, op.self.rank());
  for (std::int64_t s = 0; s < op.out.numel(); ++s) {
    const TensorView x = slice_at(op.self, dims, s);
    if (is_float(x.dtype)) {
      put(op.out, s, reduce_reals(op.reduction, x));
    } else {
      set_integer(op.out, s, reduce_integers(op.reduction, x));
    }
  }
}

void run(const ReduceBackward& op) {
  validate(op);
  const DimMask dims = dim_mask(op.dim, op.input_sizes.size());
  for (std::int64_t s = 0; s < op.grad.numel(); ++s) {
    const OutputView out = slice_at(op.grad_input, dims, s);
    const std::int64_t n = out.numel();
    const Wide g = get(op.grad, s);
    if (is_extremum(op.reduction)) {
      share_among_ties(g, slice_at(op.self.value(), dims, s), get(op.result.value(), s), out);
    } else {
      for (std::int64_t i = 0; i < n; ++i) put(out, i, op.reduction == Reduction::Mean ? g / n : g);
    }
  }
}

}  // namespace assay::reference
