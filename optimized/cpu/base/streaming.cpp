#include "base/streaming.hpp"

#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "base/streaming.cpp"
#include <hwy/foreach_target.h>

#include <omp.h>

#include <algorithm>
#include <cstring>

#include "base/tuning.hpp"
#include "base/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// A null `from` stands for zeros.
void stream_bytes(const std::uint8_t* from, std::uint8_t* to, std::int64_t bytes) {
  constexpr std::int64_t kLine = 64;
  const hn::ScalableTag<std::uint8_t> d;
  constexpr std::int64_t kStep = hn::MaxLanes(d);
  const auto write_cached = [&](std::int64_t begin, std::int64_t end) {
    if (from == nullptr) {
      std::memset(to + begin, 0, end - begin);
    } else {
      std::memcpy(to + begin, from + begin, end - begin);
    }
  };
  std::int64_t i = std::min<std::int64_t>(-reinterpret_cast<std::uintptr_t>(to) % kLine, bytes);
  write_cached(0, i);
  for (; kStep > 1 && i + kLine <= bytes; i += kLine) {
    touch_page_ahead(to + i);
    HWY_UNROLL(4)
    for (std::int64_t k = 0; k < kLine; k += kStep) {
      hn::Stream(from == nullptr ? hn::Zero(d) : hn::LoadU(d, from + i + k), d, to + i + k);
    }
  }
  write_cached(i, bytes);
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::cpu {

bool outgrows_cache(std::int64_t bytes) {
  const Tuning& sizes = tuning();
  const int threads = omp_get_max_threads();
  return bytes >= std::max(threads == 1 ? sizes.streams_alone_from : sizes.streams_from,
                           threads * sizes.cache_per_thread);
}

void stream_copy(const void* from, void* to, std::int64_t bytes) {
  ASSAY_DISPATCH(stream_bytes)
  (static_cast<const std::uint8_t*>(from), static_cast<std::uint8_t*>(to), bytes);
}

void stream_zeros(void* to, std::int64_t bytes) { stream_copy(nullptr, to, bytes); }

}  // namespace assay::cpu
#endif
