#pragma once

#include <cstdint>

// Both take a count that is not negative and a positive step.
namespace assay {

/// How many steps cover `count`.
constexpr std::int64_t divide_up(std::int64_t count, std::int64_t step) {
  return (count + step - 1) / step;
}

/// The first multiple of `step` from `count` on.
constexpr std::int64_t round_up(std::int64_t count, std::int64_t step) {
  return divide_up(count, step) * step;
}

}  // namespace assay
