#pragma once

#include <cstdint>

namespace assay::cuda {

/// The values of ErrorFlag::problem.
enum class Problem : std::uint32_t {
  None,
  Index,
  MemberIndex,
  MaxIndex,
  FirstOffset,
  FallingOffset,
  OffsetPastEnd,
  LastOffset,
};

}  // namespace assay::cuda
