#pragma once

#include <string>

#include "harness/verdict/judge.hpp"

namespace assay {

/// What one output is compared with, and how.
struct Comparison {
  const ExpectedOutput& expected;
  const ExpectedOutput* alternative;  ///< An element that matches this passes too.
  const Allowances& allowances;
  bool own_kernel;
  /// False if a wrong element that equals the poison may well do so by chance.
  bool trusts_poison = true;
};

/// Adds the elements of `got`, which has the expected type, to `verdict`. `label()` names it.
void compare(const Comparison& comparison, const TensorView& got,
             const std::function<std::string()>& label, Verdict& verdict);

/// The values from `low` to `high`. If those are NaN, only NaN.
struct RightValues {
  double low;
  double high;
  bool zero_has_sign = false;
};

/// What passes for one element, unless anything does. Not for indices that may be tied.
std::optional<RightValues> right_values(const ExpectedOutput& expected, std::int64_t position,
                                        const Allowances& allowances);

/// An expected element, with enough digits to set it apart from its neighbours in the output dtype.
std::string format_expected(const ExpectedOutput& expected, std::int64_t position);

/// A kernel's element, with as many digits as the expected one. Its shortest spelling in its own
/// dtype could lie inside a bound that its value is outside of.
std::string format_result(DType dtype, const void* address);

/// An element's whole bound, the rounding to the output dtype included.
std::string format_bound(const ExpectedOutput& expected, std::int64_t position);

}  // namespace assay
