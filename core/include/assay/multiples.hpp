#pragma once

#include <cstdint>

// Both functions need `count` >= 0 and `step` > 0.
namespace assay {

/// `count / step`, rounded up.
constexpr std::int64_t divide_up(std::int64_t count, std::int64_t step) {
  return (count + step - 1) / step;
}

/// The smallest multiple of `step` that is at least `count`.
constexpr std::int64_t round_up(std::int64_t count, std::int64_t step) {
  return divide_up(count, step) * step;
}

}  // namespace assay
