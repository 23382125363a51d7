#pragma once

#include <functional>
#include <vector>

#include "ops/intervals/trace.hpp"

namespace assay::intervals {

/// A dense tensor of plain numbers.
struct Numbers {
  Shape sizes;
  std::vector<double> values;
  /// The dtype that the op gets, if that is not f64.
  const ElementType* type = nullptr;
};

template <class Function>
Numbers numbers_of(const Array& array, Function function) {
  Numbers result{array.sizes(), std::vector<double>(array.count())};
  double* out = result.values.data();
  array.for_each([&](const Interval& x) { *out++ = function(x); });
  return result;
}

inline Numbers values_of(const Array& array) {
  return numbers_of(array, [](const Interval& x) { return x.value; });
}

/// Runs the instruction's op in LibTorch, with what `supply` gives for each tensor argument.
/// Throws std::runtime_error if LibTorch lacks the op or refuses the call.
std::vector<Numbers> dispatch(const Instruction& instruction,
                              const std::function<Numbers(const Argument&)>& supply);

/// The elements of type `to` that have the same bytes as `numbers` of type `from`.
std::vector<double> reinterpret(std::vector<double> numbers, const ElementType& from,
                                const ElementType& to);

}  // namespace assay::intervals
