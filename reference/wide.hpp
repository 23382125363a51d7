#pragma once

#include <cmath>
#include <cstdint>

#include "assay/elements.hpp"
#include "assay/reduction.hpp"

// The extended-precision arithmetic that all reference kernels share.
namespace assay::reference {

using Wide = long double;

/// A sum that starts at +0 and carries its rounding error (Neumaier), so that its accuracy does not
/// fall with the number of terms. That lets it judge f64 kernels.
class Sum {
 public:
  void operator+=(Wide term) {
    const Wide next = sum_ + term;
    lost_ += std::abs(sum_) >= std::abs(term) ? (sum_ - next) + term : (term - next) + sum_;
    sum_ = next;
  }

  Wide value() const { return std::isfinite(sum_) ? sum_ + lost_ : sum_; }

 private:
  Wide sum_ = 0;
  Wide lost_ = 0;
};

inline Wide get(const TensorView& view, std::int64_t position) { return real_at(view, position); }

inline void put(const OutputView& view, std::int64_t position, Wide value) {
  set_real(view, position, static_cast<double>(value));
}

/// Reduces all of a float view. Max and Min give NaN if any element is NaN.
Wide reduce_reals(Reduction reduction, const TensorView& view);

/// Reduces all of an integer or bool view, wrapping at 64 bits.
std::int64_t reduce_integers(Reduction reduction, const TensorView& view);

/// Shares `grad` evenly among the elements of `self` that equal `extremum`.
void share_among_ties(Wide grad, const TensorView& self, Wide extremum, const OutputView& out);

}  // namespace assay::reference
