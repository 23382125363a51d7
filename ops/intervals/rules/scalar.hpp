#pragma once

#include <cstdint>

#include "ops/intervals/interval.hpp"

// Rules for single elements, which the rules for tensors share.
namespace assay::intervals {

/// A sum of exactly two terms.
Interval add(const Arithmetic& model, Interval a, Interval b);
/// `multiply` for any operands, zeros and infinities included.
Interval multiply_any(const Arithmetic& model, const Interval& a, const Interval& b);

/// Handles the common case without a call, and without a branch on a sign.
[[gnu::always_inline]] inline Interval multiply(const Arithmetic& model, const Interval& a,
                                                const Interval& b) {
  const double p = a.low * b.low;
  const double q = a.low * b.high;
  const double r = a.high * b.low;
  const double s = a.high * b.high;
  const double low = std::min(std::min(p, q), std::min(r, s));
  const double high = std::max(std::max(p, q), std::max(r, s));
  const bool is_ordinary =
      std::abs(p) + std::abs(q) + std::abs(r) + std::abs(s) < model.largest / 2 &&
      std::min(std::abs(low), std::abs(high)) > 0x1p24 * model.smallest_normal;
  if (!is_ordinary) return multiply_any(model, a, b);
  const double error = low == high && model.holds(low) ? 0 : model.lone_error();
  return {a.value * b.value, low - std::abs(low) * error, high + std::abs(high) * error};
}
Interval square_of_range(const Arithmetic& model, Interval x);

inline Interval square(const Arithmetic& model, const Interval& x) {
  return x.is_point() ? multiply(model, x, x) : square_of_range(model, x);
}
Interval divide(const Arithmetic& model, Interval a, Interval b);
Interval square_root(const Arithmetic& model, Interval x);
Interval inverse_square_root(const Arithmetic& model, Interval x);
Interval power(const Arithmetic& model, Interval base, Interval exponent);
Interval absolute(Interval x);
Interval maximum(Interval a, Interval b);
inline Interval minimum(Interval a, Interval b) { return negate(maximum(negate(a), negate(b))); }

/// The exact image of `x` under a function that never falls.
template <class Function>
Interval rising(Interval x, Function function) {
  const double value = function(x.value);
  if (x.is_point()) return point(value);
  if (x.is_unknown()) return unknown(value);
  const Interval y{value, function(x.low), function(x.high)};
  return std::isnan(y.low) == std::isnan(y.high) ? y : unknown(value);
}

/// What each term of a sum may lose if a kernel moves the sum's factors inside it.
inline constexpr double kScalingRoundings = 2;

/// Collects the terms of a sum that a kernel may add in any order.
class Sum {
 public:
  void add(const Interval& x) {
    total_.value += x.value;
    total_.low += x.low;
    total_.high += x.high;
    terms_ += x.is_zero() ? 0 : 1;
    is_whole_ = is_whole_ && x.is_whole();
    has_negative_ |= x.low < 0;
    has_positive_ |= x.high > 0;
    if (x.is_finite()) {
      magnitude_ += x.magnitude();
    } else {
      add_special(x);
    }
  }

  /// Those that are not zero.
  std::int64_t terms() const { return terms_; }
  /// If each term may pass through this many roundings.
  Interval total(const Arithmetic& model, double roundings, bool is_scaled) const;
  Interval total(const Arithmetic& model, bool is_scaled) const {
    return total(model, terms_ - 1, is_scaled);
  }

 private:
  void add_special(const Interval& x);

  Interval total_{0, 0, 0};
  double magnitude_ = 0;
  /// The sum of the terms that are exactly infinite or NaN.
  double special_ = 0;
  std::int64_t terms_ = 0;
  bool is_whole_ = true;
  bool has_negative_ = false;
  bool has_positive_ = false;
};

}  // namespace assay::intervals
