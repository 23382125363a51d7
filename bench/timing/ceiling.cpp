#include "bench/timing/ceiling.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "bench/timing/stopwatch.hpp"

#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES | HWY_EMU128 | HWY_SCALAR))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/timing/ceiling.cpp"
#include <hwy/foreach_target.h>
// The line above must come first.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::bench::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Reads `read` words and writes the `written` words after them, interleaving the two. Both counts
/// are multiples of 32. Reading four streams at once keeps more loads in flight.
template <bool kBypassCache>
void stream(std::uint64_t* words, std::size_t read, std::size_t written) {
  const hn::CappedTag<std::uint64_t, 8> d;
  constexpr std::size_t kLine = 8;
  const std::size_t in_pitch = read / 4, out_pitch = written / 4;
  auto seen = hn::Set(d, 1);
  for (std::size_t line = 0; line < std::max(in_pitch, out_pitch); line += kLine) {
    if (line < in_pitch) {
      HWY_UNROLL(4)
      for (std::size_t i = 0; i < kLine; i += hn::Lanes(d)) {
        const std::uint64_t* in = words + line + i;
        const auto low = hn::Or(hn::Load(d, in), hn::Load(d, in + in_pitch));
        const auto high = hn::Or(hn::Load(d, in + 2 * in_pitch), hn::Load(d, in + 3 * in_pitch));
        seen = hn::Xor(seen, hn::Xor(low, high));
      }
    }
    if (line >= out_pitch) continue;
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < 4 * kLine; i += hn::Lanes(d)) {
      if constexpr (kBypassCache) {
        hn::Stream(seen, d, words + read + 4 * line + i);
      } else {
        hn::Store(seen, d, words + read + 4 * line + i);
      }
    }
  }
  if constexpr (kBypassCache) hwy::FlushStream();
  std::uint64_t sum = hn::ReduceSum(d, seen);
  benchmark::DoNotOptimize(sum);
}

/// The fastest kind of store depends on the size and the CPU.
void move_words(Stores stores, std::uint64_t* words, std::size_t read, std::size_t written) {
  if (stores == Stores::Cached) return stream<false>(words, read, written);
  if (stores == Stores::Uncached) return stream<true>(words, read, written);
  const std::size_t copied = std::min(read, written);
  std::memcpy(words + read, words, copied * sizeof *words);
  std::memset(words + read + copied, 1, (written - copied) * sizeof *words);
  stream<false>(words + copied, read - copied, 0);
}

}  // namespace assay::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::bench {

HWY_EXPORT(move_words);

double measure_ceiling(void* memory, std::int64_t bytes, const Traffic& traffic, int threads) {
  constexpr std::int64_t kBlockWords = 32, kBlockBytes = kBlockWords * 8;
  constexpr std::int64_t kLeastBytesInSample = std::int64_t{16} << 20;
  constexpr int kSamples = 3;

  const std::int64_t all_blocks =
      std::clamp<std::int64_t>(traffic.working_set_bytes, kBlockBytes, bytes) / kBlockBytes;
  threads = static_cast<int>(std::min<std::int64_t>(threads, all_blocks));
  const std::int64_t blocks = all_blocks / threads;
  const double moved = std::max<std::int64_t>(1, traffic.read_bytes + traffic.written_bytes);
  const std::int64_t written = std::llround(blocks * (traffic.written_bytes / moved));
  const std::int64_t pass_bytes = blocks * threads * kBlockBytes;
  const std::int64_t passes = kLeastBytesInSample / pass_bytes + 1;

  double best = 0;
  for (const Stores stores : {Stores::Cached, Stores::Uncached, Stores::Library}) {
    // Repeating inside the parallel region keeps the cost of waking threads out of the ceiling.
    const std::array loop{PreparedCall{.run = [&] {
#pragma omp parallel for num_threads(threads)
      for (int thread = 0; thread < threads; ++thread) {
        auto* words = static_cast<std::uint64_t*>(memory) + thread * blocks * kBlockWords;
        for (std::int64_t pass = 0; pass < passes; ++pass) {
          HWY_DYNAMIC_DISPATCH(move_words)
          (stores, words, (blocks - written) * kBlockWords, written * kBlockWords);
        }
      }
    }}};
    for (int sample = 0; sample < kSamples; ++sample) {
      best = std::max(best, 1e-9 * passes * pass_bytes / time_burst(loop, {}));
    }
  }
  return best;
}

}  // namespace assay::bench
#endif
