#pragma once

#include <algorithm>
#include <bit>

#include "fuzz/shrink/shrink_state.hpp"

// The shrinking passes, which make a case smaller or simpler, and their shared helpers.
namespace assay::fuzz {

/// Erases along each axis, and takes away dims, options, strides and byte offsets.
void shrink_structure(ShrinkState& state);

/// Drops pattern steps, and tries simple patterns that a PyTorch snippet can write in one line.
void simplify_patterns(ShrinkState& state);

/// Turns runs of values into zeros, ones, signs or whole numbers.
void simplify_literals(ShrinkState& state);

/// A rounding fault shows on some values and not on others, so a smaller case may need new ones.
void shrink_with_other_values(ShrinkState& state);

/// Up to this many elements, running a candidate is very cheap.
inline constexpr std::int64_t kFewElements = 300;
/// How many ranges of each length are tried along an axis, or among an input's values.
inline constexpr std::int64_t kMostRuns = 16;

inline std::int64_t input_elements(const Case& test_case) {
  std::int64_t elements = 0;
  for (const Operand& input : test_case.inputs) elements += input.numel();
  return elements;
}

/// Whether no input has an outlier, so that it does not matter which positions are erased.
inline bool has_plain_patterns(const Case& test_case) {
  return std::ranges::all_of(test_case.inputs, [](const Operand& input) {
    const Values& values = input.values;
    return !values.literals &&
           (values.steps.empty() || (values.steps.size() == 1 && !has_seed(values.steps.front())));
  });
}

inline std::int64_t floor_to_power_of_two(std::int64_t value) {
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 0))));
}

}  // namespace assay::fuzz
