#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace assay::cpu {

/// A quarter of a typical last-level cache, and about what the TLB covers with 4 KiB pages. Larger
/// operands are expected to come from memory.
inline constexpr std::int64_t kCachedBytes = 8 << 20;

/// How many bytes of random rows to prefetch ahead. Memory needs about this many requests under way
/// to stay busy. With more, rows are pushed out of the L1 cache before they are used.
inline std::int64_t bytes_in_flight() {
  constexpr std::int64_t kSmallL1 = 32 << 10, kLargeL1 = 64 << 10;
#ifdef _SC_LEVEL1_DCACHE_SIZE
  static const std::int64_t kL1 =
      std::clamp<std::int64_t>(sysconf(_SC_LEVEL1_DCACHE_SIZE), kSmallL1, kLargeL1);
  return kL1 / 4;
#else
  return kSmallL1 / 4;
#endif
}

}  // namespace assay::cpu
