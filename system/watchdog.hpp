#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace assay {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// How often a waiting parent checks on its worker.
inline constexpr std::chrono::milliseconds kWatchPeriod{20};

/// How much longer than its timeout a call may take if it may compile.
inline constexpr std::chrono::minutes kCompileTime{2};

/// Measures how long a worker has made no progress. Poll it about every kWatchPeriod.
class Watchdog {
 public:
  void note_progress(Clock::time_point now = Clock::now()) {
    last_look_ = now;
    stalled_ = {};
  }

  /// A long gap between two polls is mostly not counted. It means that this process was suspended,
  /// probably together with the worker, which is not a hang.
  Seconds stalled_time(Clock::time_point now = Clock::now()) {
    return stalled_ += std::min<Seconds>(now - std::exchange(last_look_, now), 5 * kWatchPeriod);
  }

 private:
  Clock::time_point last_look_ = Clock::now();
  Seconds stalled_{0};
};

}  // namespace assay
