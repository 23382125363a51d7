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
  int kernel = 0;  ///< Its index among the process's kernels.

  /// Set if the kernel declined, failed or was judged wrong.
  std::optional<Reply> failure;
  /// The kernel is no longer timed. A known fault in its output does not set this.
  bool dropped = false;

  bool is_loose = false;        ///< It passed the last check, but by wide bounds.
  bool is_proved = false;       ///< Some element of some check had a useful bound.
  bool waits_for_host = false;  ///< As its last burst has said.

  double call_seconds = 0;      ///< A rough time, which sets the length of its bursts.
  std::vector<double> samples;  ///< Seconds per call, one for each round.
};

/// Thrown after a kernel's crash or hang has been recorded in its `failure`.
class ProcessDied : public std::exception {};

/// Repeats `attempt`, which must replace dead processes, until no process dies. Each death drops a
/// kernel, so the loop ends.
template <class Attempt>
auto until_no_process_is_lost(const Attempt& attempt) {
  while (true) {
    try {
      return attempt();
    } catch (const ProcessDied&) {
      continue;
    }
  }
}

/// Times kernels in turn on the row that their processes have loaded, so that noise affects all
/// samples of a round alike.
class InterleavedTimer {
 public:
  /// With `same_cpu`, single-threaded bursts all run on one CPU, whichever process they are in.
  InterleavedTimer(std::vector<TimedKernel*> kernels, const MemoryLayout& layout, int threads,
                   bool same_cpu);

  /// Runs each kernel on every input set, and measures its call_seconds if that is not yet known.
  void warm_up();

  /// Replaces the samples. It runs an even number of rounds: `fewest`, then up to `most` for as
  /// long as `seconds` last. Every second round goes backwards, so a steady drift cancels.
  void run_rounds(int fewest, int most, double seconds);

  /// Judges each kernel's output on the first input set.
  void check();
  /// Drops a kernel that is quick only because timed calls repeat their inputs and outputs. It
  /// changes a few inputs, so call it after the last `check` of the row's own values.
  void check_for_reuse(TimedKernel& timed);
  /// As `check`, for those that passed by wide bounds, once the row has been given tight values. A
  /// kernel of which neither check has proved anything is dropped.
  void check_again();

 private:
  Reply ask(TimedKernel& timed, Request request);
  void check(TimedKernel& timed);
  double time(TimedKernel& timed, std::int64_t warm_calls, std::int64_t calls);

  std::vector<TimedKernel*> kernels_;
  std::int64_t input_sets_;
  int threads_;
  int cpu_;
  std::int64_t next_input_set_ = 0;
};

}  // namespace assay::bench
