#pragma once

#include "optimized/cpu/base/tuning.hpp"

namespace assay::testing {

// A CPU's tuning only moves the sizes at which the kernels switch between these three, so they
// reach all its code with small operands, and on any machine.
inline constexpr cpu::Tuning kCachedTuning{.name = "neither streams nor prefetches",
                                           .streams_alone_from = cpu::Tuning::kUnlimited,
                                           .streams_from = cpu::Tuning::kUnlimited,
                                           .prefetches_from = cpu::Tuning::kUnlimited};
inline constexpr cpu::Tuning kPrefetchingTuning{.name = "prefetches everything",
                                                .streams_alone_from = cpu::Tuning::kUnlimited,
                                                .streams_from = cpu::Tuning::kUnlimited,
                                                .prefetches_from = 0};
inline constexpr cpu::Tuning kStreamingTuning{.name = "streams, and prefetches all but streams",
                                              .streams_alone_from = 0,
                                              .streams_from = 0,
                                              .cache_per_thread = 0,
                                              .prefetches_from = 0,
                                              .prefetches_streams_below = 0,
                                              .least_bytes_per_row = 256};

class UsingTuning {
 public:
  explicit UsingTuning(const cpu::Tuning& tuning) { cpu::use_tuning(&tuning); }
  ~UsingTuning() { cpu::use_tuning(nullptr); }
  UsingTuning(const UsingTuning&) = delete;
  UsingTuning& operator=(const UsingTuning&) = delete;
};

}  // namespace assay::testing
