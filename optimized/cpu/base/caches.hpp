#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace assay::cpu {

/// Operands that take more are probably not in the last-level cache, of which this is a quarter on
/// a usual server, nor are their pages in the TLB.
inline constexpr std::int64_t kCachedBytes = 8 << 20;

/// How far to prefetch ahead in memory beyond the cache. One read takes about as long as this much
/// takes to arrive, if it must first find its page. With over a quarter of the L1 cache waiting,
/// lines are pushed out before they are used.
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
