#include "ops/intervals/rules/scalar.hpp"

namespace assay::intervals {
namespace {

Interval spanning(double value, double a, double b, double c, double d) {
  if (std::isnan(a) || std::isnan(b) || std::isnan(c) || std::isnan(d)) return unknown(value);
  return {value, std::min(std::min(a, b), std::min(c, d)),
          std::max(std::max(a, b), std::max(c, d))};
}

/// As Arithmetic::round, for a result that is not zero but whose ends may underflow in f64.
Interval round_nonzero(const Arithmetic& model, Interval y, double roundings) {
  y = model.round(y, roundings);
  return model.is_f64 && y.magnitude() < model.smallest_normal ? pad(y, model.underflow) : y;
}

Interval whole_power(const Arithmetic& model, Interval base, double k) {
  if (k == 0) return point(1);
  if (k == 1) return base;
  if (k == 2) return square(model, base);
  if (k < 0 && model.u == 0) return unknown(std::trunc(std::pow(base.value, k)));
  if (std::fmod(k, 2) == 0) base = absolute(base);
  const Interval y = rising(base, [k](double x) { return std::pow(x, std::abs(k)); });
  // Repeated multiplication, or powf.
  const double roundings = std::max(std::abs(k) - 1, 4.0);
  if (k > 0) return model.round(y, roundings);
  Interval inverse = divide(model, point(1), model.round(y, roundings));
  inverse.value = std::pow(base.value, k);
  return inverse;
}

}  // namespace

Interval add(const Arithmetic& model, Interval a, Interval b) {
  const Interval y{a.value + b.value, a.low + b.low, a.high + b.high};
  if (std::isnan(y.low) || std::isnan(y.high)) {
    const bool is_nan = a.is_nan() || b.is_nan() || (a.is_point() && b.is_point());
    return is_nan ? point(kNaN) : unknown(y.value);
  }
  if (a.is_zero() || b.is_zero()) return y;
  // The subtractions check that f64 did not round the sum either.
  const bool is_exact = a.is_point() && b.is_point() && y.low - a.low == b.low &&
                        y.low - b.low == a.low && (model.holds(y.low) || y.low == 0);
  if (is_exact) return y;
  return overflow(widen(y, model.lone_error(), model.ftz ? model.underflow : 0), model.largest);
}

Interval multiply_any(const Arithmetic& model, const Interval& a, const Interval& b) {
  const double value = a.value * b.value;
  if (a.is_point() && b.is_point()) {
    const bool is_exact = model.holds(value) || a.is_zero() || b.is_zero();
    return is_exact ? point(value) : round_nonzero(model, point(value), 1);
  }
  if (!a.is_finite() || !b.is_finite()) {
    if (a.is_nan() || b.is_nan()) return point(kNaN);
    if ((!a.is_finite() && b.contains(0)) || (!b.is_finite() && a.contains(0)) || a.is_unknown() ||
        b.is_unknown()) {
      return unknown(value);
    }
  }
  if (a.is_zero() || b.is_zero()) return {value, 0, 0};
  return round_nonzero(
      model, spanning(value, a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high), 1);
}

Interval square_of_range(const Arithmetic& model, Interval x) {
  return model.round(rising(absolute(x), [](double end) { return end * end; }), 1);
}

Interval divide(const Arithmetic& model, Interval a, Interval b) {
  const double value = a.value / b.value;
  if (a.is_nan() || b.is_nan()) return point(kNaN);
  if (b.contains(0)) {
    if (a.is_zero() && b.is_zero()) return point(kNaN);
    const bool is_infinite = b.is_zero() && !a.contains(0);
    return is_infinite ? point(value) : unknown(value);
  }
  if (a.is_zero()) return {value, 0, 0};
  if (a.is_point() && b.is_point() && !(a.is_finite() && b.is_finite())) return point(value);
  if (a.is_unknown()) return unknown(value);
  Interval y = spanning(value, a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high);
  int exponent = 0;
  if (y.is_point() && model.holds(value) && std::abs(std::frexp(b.low, &exponent)) == 0.5) return y;
  // The divisor's reciprocal may be subnormal.
  const double divisor = b.magnitude();
  if (divisor * model.smallest_normal > 1 && divisor < kInfinity) {
    y = widen(y, divisor * model.underflow, 0);
  }
  return round_nonzero(model, y, 2);
}

Interval square_root(const Arithmetic& model, Interval x) {
  return model.round(rising(x, [](double end) { return std::sqrt(end); }), 2);
}

Interval inverse_square_root(const Arithmetic& model, Interval x) {
  if (x.is_point()) return model.round(point(1 / std::sqrt(x.value)), 4);
  // Adding 0 turns an end of -0 into +0.
  return model.round(negate(rising(x, [](double end) { return -1 / std::sqrt(end + 0.0); })), 4);
}

Interval power(const Arithmetic& model, Interval base, Interval exponent) {
  const double value = std::pow(base.value, exponent.value);
  if (exponent.is_whole() && exponent.is_finite() &&
      (base.low <= 0 || std::abs(exponent.low) < 5)) {
    return whole_power(model, base, exponent.low);
  }
  if (exponent.is_point() && exponent.low == 0.5) return square_root(model, base);
  if (exponent.is_point() && exponent.low == -0.5) return inverse_square_root(model, base);
  if (base.is_nan() || exponent.is_nan()) return std::isnan(value) ? point(kNaN) : unknown(value);
  if (base.low < 0 || exponent.is_unknown()) {
    const bool is_nan =
        base.high < 0 && base.is_finite() && std::ceil(exponent.low) > exponent.high;
    return is_nan ? point(kNaN) : unknown(value);
  }
  const Interval y =
      spanning(value, std::pow(base.low, exponent.low), std::pow(base.low, exponent.high),
               std::pow(base.high, exponent.low), std::pow(base.high, exponent.high));
  const auto log_size = [](double end) {
    return end > 0 && end < kInfinity ? std::abs(std::log(end)) : 0;
  };
  double roundings = 8 + 3 * std::max(log_size(y.low), log_size(y.high));
  if (exponent.is_whole() || model.fast_math) roundings += 4 * exponent.magnitude();
  if (model.u == 0 || !(roundings < kInfinity)) return y;
  return overflow(widen(y, roundings * model.u, model.smallest_normal), model.largest);
}

Interval absolute(Interval x) {
  if (x.is_unknown()) return unknown(std::abs(x.value));
  if (x.low >= 0 || x.is_nan()) return {std::abs(x.value), std::abs(x.low), std::abs(x.high)};
  return {std::abs(x.value), std::max(-x.high, 0.0), x.magnitude()};
}

Interval maximum(Interval a, Interval b) {
  if (a.is_nan() || b.is_nan()) return point(kNaN);
  const double value = std::isnan(b.value) ? b.value : std::max(a.value, b.value);
  if (a.is_unknown() || b.is_unknown()) return unknown(value);
  return {value, std::max(a.low, b.low), std::max(a.high, b.high)};
}

void Sum::add_special(const Interval& x) {
  if (x.is_point() || x.is_nan()) {
    special_ += x.low;
  } else if (!x.is_unknown()) {
    magnitude_ += std::min(std::abs(x.low), std::abs(x.high));
  }
}

Interval Sum::total(const Arithmetic& model, double roundings, bool is_scaled) const {
  if (std::isnan(special_)) return point(kNaN);
  const bool cancels = has_negative_ && has_positive_;
  if (std::isnan(total_.low) || std::isnan(total_.high) ||
      (cancels && magnitude_ > model.largest)) {
    return unknown(total_.value);
  }
  if (model.u == 0 || special_ != 0 || terms_ == 0) return total_;
  if (is_scaled) {
    roundings += kScalingRoundings;
  } else if (roundings <= 0 || (is_whole_ && magnitude_ <= model.exact_sums())) {
    return total_;
  }
  // (1 + u)^n - 1, where the margin in u does not cover the terms of higher order.
  const double first_order = roundings * model.u;
  const double relative = first_order < 0.5 ? first_order : std::expm1(first_order);
  const double flushed = model.ftz ? roundings * model.underflow : 0;
  return overflow(
      cancels ? pad(total_, relative * magnitude_ + flushed) : widen(total_, relative, flushed),
      model.largest);
}

}  // namespace assay::intervals
