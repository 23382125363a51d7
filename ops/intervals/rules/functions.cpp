#include "ops/intervals/rules/functions.hpp"

#include <array>

#include "ops/intervals/rules/scalar.hpp"

namespace assay::intervals {
namespace {

using Model = const Arithmetic&;
using Real = double (*)(double);

Interval approximate(Model model, Interval y) {
  return overflow(widen(y, model.function_error(), model.smallest_normal), model.largest);
}

Interval clip(Interval y, double low, double high) {
  if (y.is_unknown() || y.is_nan()) return y;
  return {y.value, std::max(y.low, low), std::min(y.high, high)};
}

template <Real kFunction>
Interval monotone(Model model, Interval x) {
  return approximate(model, rising(x, kFunction));
}

/// The argument of an exp rounds when its base changes, and so does that base's constant.
Interval rebased(Model model, Interval x) { return widen(x, 2 * model.u, 0); }

template <Real kFunction>
Interval exponential(Model model, Interval x) {
  if (x.is_point() && std::isinf(x.low)) return point(kFunction(x.low));
  Interval y = monotone<kFunction>(model, rebased(model, x));
  // An overflow is no exact infinity, or a later 0 * y would require NaN.
  if (y.low == kInfinity) y.low = std::numeric_limits<double>::max();
  if (y.high == 0) y.high = model.smallest_normal;
  return y;
}

Interval exp_minus_one(Model model, Interval x) {
  const Interval y = monotone<std::expm1>(model, rebased(model, x));
  return model.fast_math ? pad(y, model.function_error()) : y;
}

template <Real kFunction>
Interval logarithm(Model model, Interval x) {
  const Interval y = monotone<kFunction>(model, x);
  return model.fast_math ? pad(y, kFastAbsoluteError) : y;
}

double logistic(double x) { return x < -700 ? std::exp(x) : 1 / (1 + std::exp(-x)); }

Interval sigmoid(Model model, Interval x) {
  const Interval y = exponential<logistic>(model, x);
  // As (1 + tanh(x / 2)) / 2, with a fast tanh.
  return model.fast_math ? pad(y, 0x1p-11 * std::abs(y.value - 0.5)) : y;
}

Interval hyperbolic_tangent(Model model, Interval x) {
  const Interval y = monotone<std::tanh>(model, x);
  return model.fast_math ? pad(widen(y, 0x1p-10, 0), kFastAbsoluteError) : y;
}

Interval error_function(Model model, Interval x) {
  return pad(monotone<std::erf>(model, x), model.function_error());
}

Interval complementary_error_function(Model model, Interval x) {
  const Interval y = negate(rising(x, [](double end) { return -std::erfc(end); }));
  return pad(approximate(model, y), model.function_error());
}

template <Real kFunction, Real kSlope>
Interval wave(Model model, Interval x) {
  const double value = kFunction(x.value);
  if (x.is_nan() || (x.is_point() && !x.is_finite())) return point(kNaN);
  if (!x.is_finite()) return unknown(value);
  // A fast sine reduces its argument with one product in f32.
  const double d = x.radius() + (model.fast_math ? model.u * x.magnitude() : 0);
  const double change = d * std::min(1.0, std::abs(kSlope(x.value)) + d / 2);
  const Interval y = approximate(model, clip(pad(point(value), change), -1, 1));
  return model.fast_math ? pad(y, kFastAbsoluteError) : y;
}

Interval tangent(Model model, Interval x) {
  return divide(model, wave<std::sin, std::cos>(model, x), wave<std::cos, std::sin>(model, x));
}

Interval hyperbolic_cosine(Model model, Interval x) {
  return exponential<std::cosh>(model, absolute(x));
}

Interval hyperbolic_sine(Model model, Interval x) {
  return monotone<std::sinh>(model, rebased(model, x));
}

/// For a function that is NaN outside -1 to 1.
template <Real kFunction>
Interval within_one(Model model, Interval x) {
  if (x.low < -1 && x.high > 1) return unknown(kFunction(x.value));
  return monotone<kFunction>(model, x);
}

double minus_acos(double x) { return -std::acos(x); }

Interval arc_cosine(Model model, Interval x) { return negate(within_one<minus_acos>(model, x)); }

Interval reciprocal(Model model, Interval x) { return divide(model, point(1), x); }

constexpr std::array<MathFunction, 25> kFunctions{{
    {"acos", arc_cosine},
    {"acosh", monotone<std::acosh>},
    {"asin", within_one<std::asin>},
    {"asinh", monotone<std::asinh>},
    {"atan", monotone<std::atan>},
    {"atanh", within_one<std::atanh>},
    {"cos", wave<std::cos, std::sin>},
    {"cosh", hyperbolic_cosine},
    {"erf", error_function},
    {"erfc", complementary_error_function},
    {"exp", exponential<std::exp>},
    {"exp2", exponential<std::exp2>},
    {"expm1", exp_minus_one},
    {"log", logarithm<std::log>},
    {"log10", logarithm<std::log10>},
    {"log1p", logarithm<std::log1p>},
    {"log2", logarithm<std::log2>},
    {"reciprocal", reciprocal},
    {"rsqrt", inverse_square_root},
    {"sigmoid", sigmoid},
    {"sin", wave<std::sin, std::cos>},
    {"sinh", hyperbolic_sine},
    {"sqrt", square_root},
    {"tan", tangent},
    {"tanh", hyperbolic_tangent},
}};

}  // namespace

std::span<const MathFunction> math_functions() { return kFunctions; }

}  // namespace assay::intervals
