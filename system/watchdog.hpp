#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace assay {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// How often a worker that is being waited for is looked at.
inline constexpr std::chrono::milliseconds kWatchPeriod{20};

/// Measures how long a worker has gone without progress. Look at it about every kWatchPeriod.
class Watchdog {
 public:
  void note_progress(Clock::time_point now = Clock::now()) {
    last_look_ = now;
    stalled_ = {};
  }

  /// A long gap between two looks counts for little. This process was suspended then, most likely
  /// together with the worker, and that is no hang.
  Seconds stalled_time(Clock::time_point now = Clock::now()) {
    return stalled_ += std::min<Seconds>(now - std::exchange(last_look_, now), 5 * kWatchPeriod);
  }

 private:
  Clock::time_point last_look_ = Clock::now();
  Seconds stalled_{0};
};

}  // namespace assay
