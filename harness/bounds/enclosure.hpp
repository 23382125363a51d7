#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "assay/dims.hpp"

namespace assay {

enum class Proof : std::uint8_t { Proved, Sampled, Unproven };

/// Where the elements of one output must lie. The arrays are dense and row-major.
struct Enclosure {
  Dims sizes;
  /// From before the last cast to the output's float dtype, so a result y is right if
  /// round(low) <= y <= round(high). Integers and bools have whole ends. NaN ends require NaN.
  std::span<const double> value, low, high;
  /// An Unproven element has the ends -inf and inf if it may be anything, NaN included. Other ends
  /// still hold, but are too far apart to show that a kernel is right.
  std::span<const Proof> proof;
  /// Set only for indices out of argmax, top-k, sort and the like: whether `index` is a right
  /// answer at `position`, given ties and overlapping intervals.
  std::function<bool(std::int64_t position, std::int64_t index)> admits_index;
  /// Set with `admits_index`: the group within which indices must not repeat, or -1.
  std::function<std::int64_t(std::int64_t position)> distinct_group;
  std::shared_ptr<void> owner;
};

}  // namespace assay
