#pragma once

#include <span>
#include <string_view>

#include "ops/intervals/interval.hpp"

namespace assay::intervals {

/// The rule for a function of the maths library.
struct MathFunction {
  std::string_view op;
  Interval (*apply)(const Arithmetic&, Interval);
};

std::span<const MathFunction> math_functions();

/// What fast log, sin and cos may lose absolutely: 2^-21.4, counted twice.
inline constexpr double kFastAbsoluteError = 0x1.9p-21;

}  // namespace assay::intervals
