#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "base/grid.hpp"

namespace assay::cuda::sim {

inline constexpr int kMostThreads = 1024;

/// When an access was made, and by which thread of the block that was then running.
struct Stamp {
  std::uint32_t time = 0;  ///< 0 means never.
  std::uint16_t thread = 0;
  std::uint16_t is_atomic = 0;  ///< Not a bool, so that there is no padding.
};

/// The synchronisation that is missing between an earlier access and the running thread's next one.
enum class MissingSync : std::uint8_t { None, WarpSync, Barrier, NewLaunch };

/// Knows which accesses CUDA orders. That does not depend on the order in which threads are run
/// here, so a race is found even when it does no harm.
class Clock {
 public:
  void start_launch() { launch_ = ++now_; }
  void start_block() { barrier_ = block_ = ++now_; }
  void pass_barrier() { barrier_ = ++now_; }

  void sync_warp(int warp, unsigned mask) {
    ++now_;
    if (mask == kAllLanes) {
      whole_warp_[warp] = now_;
      return;
    }
    for (unsigned a = mask; a != 0; a &= a - 1) {
      for (unsigned b = mask; b != 0; b &= b - 1) {
        lane_pairs_[warp * kWarp + std::countr_zero(a)][std::countr_zero(b)] = now_;
      }
    }
  }

  Stamp stamp(int thread, bool is_atomic) const {
    return {now_, static_cast<std::uint16_t>(thread), static_cast<std::uint16_t>(is_atomic)};
  }

  bool is_in_this_block(Stamp stamp) const { return stamp.time >= block_; }

  MissingSync gap(Stamp earlier, int thread) const {
    if (earlier.time < launch_) return MissingSync::None;
    if (earlier.time < block_) return MissingSync::NewLaunch;
    if (earlier.time < barrier_ || earlier.thread == thread) return MissingSync::None;
    if (earlier.thread / kWarp != thread / kWarp) return MissingSync::Barrier;
    const bool synced = earlier.time < whole_warp_[thread / kWarp] ||
                        earlier.time < lane_pairs_[thread][earlier.thread % kWarp];
    return synced ? MissingSync::None : MissingSync::WarpSync;
  }

  /// Forgets everything. Stamps from before mean nothing afterwards.
  void reset() {
    now_ = launch_ = block_ = barrier_ = 0;
    whole_warp_ = {};
    lane_pairs_ = {};
  }

  /// Whether the 32-bit clock could overflow during the next op.
  bool needs_reset() const { return now_ > 1U << 30; }

 private:
  std::uint32_t now_ = 0;
  std::uint32_t launch_ = 0;
  std::uint32_t block_ = 0;
  std::uint32_t barrier_ = 0;
  std::array<std::uint32_t, kMostThreads / kWarp> whole_warp_{};
  std::array<std::array<std::uint32_t, kWarp>, kMostThreads> lane_pairs_{};
};

}  // namespace assay::cuda::sim
