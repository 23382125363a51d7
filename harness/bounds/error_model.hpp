#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "assay/dtype.hpp"
#include "harness/bounds/allowances.hpp"

// docs/verdicts.md derives every bound. A bound changes only with its derivation.
namespace assay {

struct FloatFormat {
  int precision;     ///< Bits of significand, the hidden one included.
  int min_exponent;  ///< Of the smallest normal number.
  int max_exponent;

  double unit_roundoff() const { return std::ldexp(1, -precision); }
  double smallest_normal() const { return std::ldexp(1, min_exponent); }
  double smallest() const { return std::ldexp(1, min_exponent - precision + 1); }
  double largest() const { return std::ldexp(2 - std::ldexp(1, 1 - precision), max_exponent); }
};

constexpr FloatFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return {11, -14, 15};
    case DType::BF16: return {8, -126, 127};
    case DType::F64: return {53, -1022, 1023};
    case DType::F8E4M3: return {4, -6, 8};
    case DType::F8E5M2: return {3, -14, 15};
    default: return {24, -126, 127};
  }
}

/// The rounding errors that a correct kernel may make: those of f32, or of f64 for f64 data.
struct ErrorModel {
  /// exp and log may be 4 ulp off, and an ulp is at most 2 unit roundoffs.
  static constexpr double kFunctionError = 8;
  /// Roundings of exp's argument: two subtractions, a change of base, and that base's constant.
  static constexpr double kArgumentRoundings = 4;
  /// A fast exp errs by a further 1.173 ulp for each unit of its argument.
  static constexpr double kFastExpGrowth = 2.35;
  /// A fast log errs by 2^-21.4 near 1.
  static constexpr double kFastLogError = 6.1;
  /// A relative bound this wide proves nothing.
  static constexpr double kTooWide = 0.5;

  ErrorModel(DType data, const Allowances& allowances)
      : strict(allowances.strict),
        ftz(allowances.ftz),
        fast_math(allowances.fast_math),
        logsumexp(allowances.logsumexp) {
    const FloatFormat format = format_of(data == DType::F64 ? DType::F64 : DType::F32);
    u = format.unit_roundoff();
    largest = format.largest();
    smallest_normal = format.smallest_normal();
    underflow = ftz ? smallest_normal : format.smallest();
  }

  /// The relative error, against the sum of magnitudes, of `roundings` in a sum of `terms` terms.
  double summation(double roundings, std::int64_t terms) const {
    const bool capped = strict && roundings > 128;
    return u * (capped ? std::min(roundings, 128 + std::log2(terms)) : std::max(roundings, 0.0));
  }

  /// The relative error of exp(argument), the rounding of its argument included.
  double exp_error(double argument) const {
    return (kFunctionError +
            (kArgumentRoundings + (fast_math ? kFastExpGrowth : 0)) * std::abs(argument)) *
           u;
  }

  /// The absolute error that a fast logarithm has besides its relative one.
  double fast_log_error() const { return fast_math ? kFastLogError * u : 0; }

  /// The absolute error of `operations` whose result, of this magnitude, may be subnormal.
  double underflow_error(double magnitude, double operations = 1) const {
    return magnitude < 2 * smallest_normal ? operations * underflow : 0;
  }

  bool may_overflow(double magnitude) const { return !(magnitude * (1 + 16 * u) <= largest); }

  bool strict;
  bool ftz;
  bool fast_math;
  bool logsumexp;
  double u;  ///< The unit roundoff.
  double largest;
  double smallest_normal;
  double underflow;  ///< What one operation with a subnormal result may lose.
};

}  // namespace assay
