#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/suite.hpp"
#include "bench/timing/timing_process.hpp"
#include "harness/registry.hpp"
#include "reports/model/bench_result.hpp"

namespace assay::bench {

/// A row does not fit in the memory budget.
class RowTooLarge : public UsageError {
 public:
  using UsageError::UsageError;
};

/// What to time: the options that `assay bench` and `assay gate` share.
struct BenchOptions {
  const Registry* registry = nullptr;
  std::string suite = "quick";
  WorkloadFilter filter;
  /// Empty means 1, and for the nightly suite all cores too.
  std::vector<int> threads;
  /// Its kernels are those under test.
  WorkerSetup worker;
  std::optional<std::int64_t> memory_budget;  ///< For one row. Nothing means all the memory.
  std::string program_name = "assay";         ///< For replay lines.
  /// Called with a description of the next step, for a progress line.
  std::function<void(const std::string&)> progress = [](const std::string&) {};
};

/// Every speed-up on a row with these threads is measured against this kernel.
inline std::string speedup_reference_for(int threads, const KernelOptions& options = {}) {
  return std::string(threads == kOnGpu && options.device.empty() ? kGpuSpeedupReference
                                                                 : kSpeedupReference);
}

/// Whether `kernel` is timed on rows with this thread count.
inline bool is_timed_with(int threads, const KernelInfo& kernel) {
  return kernel.on_gpu == (threads == kOnGpu);
}

/// The suite's workloads that pass the filter. Throws UsageError if there are none.
std::vector<Workload> select_workloads(const BenchOptions& options);

/// Whether `spec` is among the peers, and was not asked for by name.
bool is_peer(const std::string& spec, const BenchOptions& options);

inline constexpr const char* kNoKernelHasTheOps =
    "no --kernel has the op of any of these workloads. `assay list` shows both.";

/// In rising order, each once, starting with kOnGpu.
std::vector<int> thread_counts(const BenchOptions& options);

/// The layout of a workload's input sets. Throws UsageError if they and the oracle's copies would
/// not fit in the memory budget.
MemoryLayout layout_within_budget(const Workload& workload, const BenchOptions& options);

/// A shell command that shows a kernel's fault on a workload.
std::string replay_command(const std::string& case_text, const std::string& kernel,
                           const BenchOptions& options);

}  // namespace assay::bench
