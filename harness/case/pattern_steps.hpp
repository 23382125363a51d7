#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "harness/case/patterns.hpp"

namespace assay {

/// Applies one step to the values at positions `first` and up. Chunks come in order.
template <class Number>
using Stage = std::function<void(std::int64_t first, std::span<Number> chunk)>;

/// For double and int64. `step` has been checked, and it and `ranges` outlive the stage.
template <class Number>
Stage<Number> make_stage(const PatternStep& step, const std::vector<IndexRange>& ranges,
                         std::int64_t numel);

/// SplitMix64's output number `position` for a scrambled `seed`, so any element can be drawn alone.
constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t position) {
  std::uint64_t z = seed * 0xD1342543DE82EF95U + (position + 1) * 0x9E3779B97F4A7C15U;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
  z = (z ^ z >> 27) * 0x94D049BB133111EBU;
  return z ^ z >> 31;
}

/// Positions wrap, so -1 is the last element, and a `put` stays in range when its tensor shrinks.
inline std::int64_t wrap_position(double position, std::int64_t numel) {
  return (static_cast<std::int64_t>(position) % numel + numel) % numel;
}

/// To int64 it rounds towards zero and saturates, and NaN gives 0.
template <class Number>
Number to_number(double value) {
  if constexpr (std::is_integral_v<Number>) {
    if (std::isnan(value)) return 0;
    if (value >= 0x1p63) return std::numeric_limits<Number>::max();
    if (value <= -0x1p63) return std::numeric_limits<Number>::min();
  }
  return static_cast<Number>(value);
}

}  // namespace assay
