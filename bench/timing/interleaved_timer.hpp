#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "bench/timing/timing_process.hpp"

namespace assay::bench {

/// A kernel that is being timed on one row.
struct TimedKernel {
  TimingProcess* process = nullptr;
  int kernel = 0;  ///< Its place among the process's kernels.

  /// It declined, failed or was judged wrong.
  std::optional<Reply> failure;
  /// It can be timed no further. A known fault in its output leaves this false.
  bool dropped = false;

  double call_seconds = 0;      ///< A rough time, which sets the length of its bursts.
  std::vector<double> samples;  ///< Seconds per call, one for each round.
};

/// Thrown once a contender's crash or hang has been recorded as its setback.
class ProcessLost : public std::exception {};

/// Repeats `attempt`, which replaces dead processes. Each loss puts a contender out, so this ends.
template <class Attempt>
auto until_no_process_is_lost(const Attempt& attempt) {
  while (true) {
    try {
      return attempt();
    } catch (const ProcessLost&) {
      continue;
    }
  }
}

/// Times contenders in turn on the row that their processes have loaded, so that whatever disturbs
/// one sample disturbs the others of its round too.
class InterleavedTimer {
 public:
  /// With `same_cpu`, single-threaded bursts all run on one CPU, whichever process they are in.
  InterleavedTimer(std::vector<TimedKernel*> kernels, const MemoryLayout& layout, int threads, bool same_cpu);

  /// Runs each contender on every slot, and finds its call_seconds if it has none yet.
  void warm_up();

  /// Replaces the samples. It runs an even number of rounds: `fewest`, then up to `most` for as
  /// long as `seconds` last. Every second round goes backwards, so a steady drift cancels.
  void run_rounds(int fewest, int most, double seconds);

  /// Judges each contender's output on the first slot.
  void check();

 private:
  Reply ask(TimedKernel& timed, Request request);
  double time(TimedKernel& timed, std::int64_t warm_calls, std::int64_t calls);

  std::vector<TimedKernel*> kernels_;
  std::int64_t input_sets_;
  int threads_;
  int cpu_;
  std::int64_t next_input_set_ = 0;
};

}  // namespace assay::bench
