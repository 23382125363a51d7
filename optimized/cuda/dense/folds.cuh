#pragma once

#include "assay/reduction.hpp"
#include "base/reals.cuh"

// Pieces that a reduction and its gradient share.
namespace assay::cuda::ASSAY_BACKEND {

/// The maximum of the values times `sign`, which serves for a minimum too. A NaN wins.
template <class Real>
struct Extremum {
  explicit Extremum(Reduction reduction) : sign(reduction == Reduction::Max ? 1 : -1) {}

  static ASSAY_DEVICE Real larger(Real a, Real b) { return a > b || a != a ? a : b; }

  template <class Held>
  ASSAY_DEVICE Real of(const Held& terms, int input) const {
    Real best = -infinity<Real>();
    ASSAY_UNROLL
    for (int i = 0; i < Held::kCount; ++i) {
      if (terms.has(i)) best = larger(sign * terms.values[i][input], best);
    }
    return best;
  }

  Real sign;
};

/// A number as `significand` * 2^`exponent`, so that no part of a product overflows or underflows.
template <class Real>
struct Scaled {
  /// As wide as a Real, which leaves no padding.
  using Integer = std::conditional_t<sizeof(Real) == sizeof(int), int, std::int64_t>;

  static ASSAY_DEVICE Scaled of(Real x) {
    int exponent = 0;
    const Real significand = std::frexp(x, &exponent);
    return {significand, exponent};
  }

  /// The product of the elements of `input` for which `counts(x)` holds.
  template <class Held, class Counts>
  static ASSAY_DEVICE Scaled product(const Held& terms, int input, Counts counts) {
    Scaled result{1, 0};
    ASSAY_UNROLL
    for (int i = 0; i < Held::kCount; ++i) {
      const Real x = terms.values[i][input];
      // At most 32 significands, of 1/2 or more each, stay far from underflow.
      result = result.times(of(terms.has(i) && counts(x) ? x : 1));
    }
    return result.normalised();
  }

  ASSAY_DEVICE Scaled times(Scaled other) const {
    return {significand * other.significand, exponent + other.exponent};
  }

  ASSAY_DEVICE Scaled normalised() const {
    // Far beyond any float, and small enough that adding a few cannot overflow.
    constexpr int kLimit = 1 << 28;
    const Scaled parts = of(significand);
    const auto sum = static_cast<int>(exponent + parts.exponent);
    return {parts.significand, sum < -kLimit ? -kLimit : smaller(sum, kLimit)};
  }

  ASSAY_DEVICE Real value() const { return std::ldexp(significand, static_cast<int>(exponent)); }

  Real significand;
  Integer exponent;
};

}  // namespace assay::cuda::ASSAY_BACKEND
