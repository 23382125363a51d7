#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/intervals/element_type.hpp"

namespace assay::intervals {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
/// From here on, f64 does not hold every integer.
inline constexpr double kExactIntegers = 0x1p53;

/// The result of a plain f64 run, and the ends between which a right kernel's result lies.
struct Interval {
  double value;
  double low;
  double high;

  bool is_point() const { return low == high; }
  bool is_zero() const { return low == 0 && high == 0; }
  bool is_nan() const { return std::isnan(low); }
  /// Only such an element may be either NaN or a number.
  bool is_unknown() const { return low == -kInfinity && high == kInfinity; }
  bool is_finite() const { return low > -kInfinity && high < kInfinity; }
  bool is_whole() const { return is_point() && low == std::trunc(low); }
  bool contains(double x) const { return low <= x && x <= high; }
  double magnitude() const { return std::max(std::abs(low), std::abs(high)); }
  double radius() const { return is_point() ? 0 : std::max(value - low, high - value); }
};

inline Interval point(double x) { return {x, x, x}; }
inline Interval unknown(double value) { return {value, -kInfinity, kInfinity}; }
inline Interval negate(Interval x) { return {-x.value, -x.high, -x.low}; }

/// A bool that may be true, false or either.
inline Interval truth(bool value, bool surely, bool possibly) {
  return {value ? 1.0 : 0.0, surely ? 1.0 : 0.0, possibly ? 1.0 : 0.0};
}

inline Interval is_true(Interval x) { return truth(x.value != 0, !x.contains(0), !x.is_zero()); }
inline Interval is_false(Interval x) { return truth(x.value == 0, x.is_zero(), x.contains(0)); }

/// Either `a` or `b`, with the value of `a`.
inline Interval hull(Interval a, Interval b) {
  if (a.is_nan() != b.is_nan()) return unknown(a.value);
  return {a.value, std::min(a.low, b.low), std::max(a.high, b.high)};
}

/// Moves each finite end outwards, but never across zero: rounding does not change a sign.
inline Interval widen(Interval x, double relative, double absolute) {
  const auto step = [&](double end) { return std::abs(end) * relative + absolute; };
  if (x.low > 0) {
    if (x.low < kInfinity) x.low = std::max(x.low - step(x.low), 0.0);
  } else if (x.low < 0 && x.low > -kInfinity) {
    x.low -= step(x.low);
  }
  if (x.high > 0) {
    if (x.high < kInfinity) x.high += step(x.high);
  } else if (x.high < 0 && x.high > -kInfinity) {
    x.high = std::min(x.high + step(x.high), 0.0);
  }
  return x;
}

/// Moves both ends outwards, across zero if need be.
inline Interval pad(Interval x, double error) {
  if (x.is_nan() || (x.is_point() && std::isinf(x.low))) return x;
  if (!(error < kInfinity)) return unknown(x.value);
  return {x.value, x.low - error, x.high + error};
}

/// An end beyond the largest number becomes infinite. The other end stays, because a kernel may
/// compute in a wider type.
inline Interval overflow(Interval x, double largest) {
  if (x.high > largest) x.high = kInfinity;
  if (x.low < -largest) x.low = -kInfinity;
  return x;
}

/// What a kernel may hold that either rounds `x` to the float `type`, or does not.
inline Interval maybe_rounded(Interval x, const ElementType& type) {
  if (x.is_point()) {
    if (std::isinf(x.low) && type.bytes > 1) return x;
    x = hull(x, point(type.round(x.low)));
  } else {
    const double relative = 1 / static_cast<double>(1ULL << type.precision);
    const bool small = std::min(std::abs(x.low), std::abs(x.high)) < 0x1p-6;
    x = widen(x, relative, small ? std::ldexp(relative, type.min_exponent) : 0);
  }
  if (!(x.magnitude() > type.largest)) return x;
  // Casts to fp8 saturate on some devices, and give NaN or infinity on others.
  if (type.bytes == 1) return x.magnitude() < type.largest * 1.1 ? x : unknown(x.value);
  return overflow(x, type.largest);
}

/// What one operation of a right kernel may lose.
struct Arithmetic {
  double u;          ///< The unit roundoff, times the margin.
  double underflow;  ///< What an operation with a subnormal result may lose.
  double smallest_normal;
  double largest;
  bool is_f64;
  bool ftz;
  bool fast_math;

  /// A lone operation counts twice as much as a step of a sum, since kernels that regroup a short
  /// formula often take more steps than the reference.
  double lone_error() const { return 2 * u; }
  /// exp, log and their kin may be 4 ulp off.
  double function_error() const { return 8 * u; }
  /// Sums of whole numbers are exact while their magnitudes add up to at most this.
  double exact_sums() const { return is_f64 ? kExactIntegers / 2 : 0x1p24; }

  /// Whether the exact result `x` of adding or multiplying two f32 numbers needs no rounding.
  bool holds(double x) const {
    return !is_f64 && static_cast<float>(x) == x && (x == 0 || std::abs(x) >= smallest_normal);
  }

  Interval round(Interval x, double roundings) const {
    return overflow(widen(x, roundings * lone_error(), underflow), largest);
  }
};

}  // namespace assay::intervals
