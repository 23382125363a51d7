#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

// The sizes at which CPUs differ in whether streaming stores and prefetches pay. No result depends
// on them.
namespace assay::cpu {

/// A call's size is the bytes of its operands. The defaults serve a CPU that was never measured.
struct Tuning {
  static constexpr std::int64_t kMiB = 1 << 20;
  static constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

  std::string_view name = "default";
  /// Outputs bypass the cache from this size, on one thread.
  std::int64_t streams_alone_from = 8 * kMiB;
  /// On more threads. A second one doubles the speed of the cache, and adds less to that of memory.
  std::int64_t streams_from = 16 * kMiB;
  /// Each core's share of the caches in current servers. Many threads have more between them.
  std::int64_t cache_per_thread = 4 * kMiB;
  /// Within the cache, the hardware prefetcher does better alone.
  std::int64_t prefetches_from = 8 * kMiB;
  /// From this size, a loop that only follows four unbroken streams leaves them to the hardware.
  std::int64_t prefetches_streams_below = kUnlimited;
  /// A bag prefetches a fixed number of bytes ahead, and a narrower row counts as this many.
  std::int64_t least_bytes_per_row = 0;
};

/// `vendor` and `signature` are what x86's CPUID gives, such as "AuthenticAMD" and 0xa00f11.
const Tuning& tuning_for(std::string_view vendor, std::uint32_t signature);

/// That of this machine, unless use_tuning has chosen another.
const Tuning& tuning();

/// For tests. `chosen` must outlive its use, and null restores this machine's.
void use_tuning(const Tuning* chosen);

}  // namespace assay::cpu
