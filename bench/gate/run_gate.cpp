#include "bench/gate/run_gate.hpp"

#include <algorithm>

#include "bench/gate/batch.hpp"
#include "bench/gate/pairing.hpp"
#include "system/machine.hpp"
#include "system/memory_limits.hpp"
#include "system/usage_error.hpp"

namespace assay::bench {
namespace {

constexpr double kBaseSeconds = 30, kSecondsPerRow = 3;
constexpr std::int64_t kMostBytesInBatch = std::int64_t{4} << 30;
/// Limited because each workload holds a file descriptor.
constexpr std::size_t kMostWorkloadsInBatch = 100;

/// Gives each row that has a baseline its decision, and returns how many there are.
int open_decisions(Pairing& pairing, double threshold) {
  std::vector<Comparison*> paired;
  for (std::vector<Comparison>& comparisons : pairing.comparisons) {
    for (Comparison& comparison : comparisons) {
      if (!comparison.baseline.dropped) paired.push_back(&comparison);
    }
  }
  const int rows = static_cast<int>(paired.size());
  for (Comparison* comparison : paired)
    comparison->decision.emplace(threshold, rows, comparison->stored);
  return rows;
}

void measure(const GateOptions& options, const std::vector<Workload>& workloads, Sides& sides,
             Pairing& pairing) {
  const int rows = open_decisions(pairing, options.threshold);
  double seconds_left = options.seconds.value_or(kBaseSeconds + kSecondsPerRow * rows);
  const std::int64_t most_bytes = std::min(kMostBytesInBatch, physical_memory_bytes() / 4);

  for (std::size_t next = 0; next < workloads.size();) {
    const std::size_t first = next;
    WorkloadBatch batch(sides, options.bench);
    for (; next < workloads.size() && batch.bytes() < most_bytes &&
           batch.size() < kMostWorkloadsInBatch;
         ++next) {
      if (pairing.comparisons[next].empty()) continue;
      const Workload& workload = workloads[next];
      options.bench.progress("checking " + workload.info.name);
      try {
        batch.add(workload, layout_within_budget(workload, options.bench),
                  pairing.comparisons[next]);
      } catch (const UsageError& error) {
        throw UsageError("cannot time " + workload.info.name + ": " + error.what());
      }
    }
    const double start = now();
    batch.decide(seconds_left * (next - first) / (workloads.size() - first));
    seconds_left -= now() - start;
  }
}

}  // namespace

GateResult run_gate(const GateOptions& options) {
  const double start = now();
  GateResult result{options.bench.suite, options.baseline, "", options.threshold};
  if (options.stored && !options.stored->bench) {
    throw UsageError(options.baseline +
                     " holds no benchmarks. `assay bench` writes one that does.");
  }
  const std::vector<Workload> workloads = select_workloads(options.bench);

  Pairing pairing;
  try {
    Sides sides(options);
    result.baseline_commit = options.stored ? options.stored->environment.commit : sides.commit();
    sides.launch();
    pairing = pair_rows(options, workloads, sides);
    measure(options, workloads, sides, pairing);
  } catch (const Interrupted&) {
    pairing.notes.emplace_back("Interrupted before all rows were decided.");
  }

  result.notes = pairing.notes;
  for (const std::vector<Comparison>& comparisons : pairing.comparisons) {
    for (const Comparison& comparison : comparisons) {
      if (std::optional<GateRow> row = comparison.result()) {
        if (row->finding) row->replay = replay_command(row->case_text, row->kernel, options.bench);
        result.rows.push_back(*row);
      } else {
        result.notes.push_back(comparison.row.kernel + " does not take " + comparison.row.workload +
                               ".");
      }
    }
  }
  result.rows.insert(result.rows.end(), pairing.vanished.begin(), pairing.vanished.end());
  result.seconds = now() - start;
  return result;
}

}  // namespace assay::bench
