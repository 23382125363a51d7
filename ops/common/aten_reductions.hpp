#pragma once

#include "assay/reduction.hpp"
#include "backends/libtorch/aten.hpp"

namespace assay::aten {

inline at::Tensor reduce(Reduction reduction, const at::Tensor& x, at::IntArrayRef dim,
                         bool keepdim) {
  switch (reduction) {
    case Reduction::Sum: return x.sum(dim, keepdim);
    case Reduction::Prod: return x.prod(dim[0], keepdim);
    case Reduction::Mean: return x.mean(dim, keepdim);
    case Reduction::Max: return x.amax(dim, keepdim);
    case Reduction::Min: break;
  }
  return x.amin(dim, keepdim);
}

/// The two factors of the gradient of a maximum or minimum, as autograd forms them.
inline std::pair<at::Tensor, at::Tensor> share_and_winners(const at::Tensor& grad,
                                                           const at::Tensor& x,
                                                           const at::Tensor& result,
                                                           at::IntArrayRef dim) {
  const at::Tensor winners = x == result;
  return {grad / winners.sum(dim, true), winners};
}

}  // namespace assay::aten
