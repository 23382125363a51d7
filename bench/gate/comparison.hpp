#pragma once

#include <optional>
#include <vector>

#include "bench/gate/decision.hpp"
#include "bench/timing/interleaved_timer.hpp"

namespace assay::bench {

/// One row of the gate while it is being measured.
struct Comparison {
  GateRow row;
  TimedKernel candidate;
  TimedKernel baseline;  ///< Without a baseline it has no process, and the row is only checked.
  /// The baseline is an older version of the candidate, so a row that only it runs is Vanished.
  bool is_successor = false;
  std::optional<StoredRatio> stored;
  std::optional<RowDecision> decision;
  std::vector<double> candidate_seconds;  ///< One for each launch.
  std::vector<double> baseline_seconds;

  /// Whether both sides can be timed, and there is no verdict yet.
  bool is_open() const;

  /// Records the current samples of both kernels as one more launch.
  void record_launch();

  /// Nothing if the candidate declines the workload and the row does not count as Vanished.
  std::optional<GateRow> result() const;
};

GateRow row_for(const WorkloadInfo& workload, int threads, const std::string& kernel,
                GateVerdict verdict = GateVerdict::Undecided, const std::string& note = "");

}  // namespace assay::bench
