#include "bench/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/kernel/replay_command.hpp"
#include "harness/limits/case_filter.hpp"
#include "harness/op/problem.hpp"
#include "system/machine.hpp"
#include "system/memory_limits.hpp"
#include "system/usage_error.hpp"

namespace assay::bench {

std::vector<Workload> select_workloads(const BenchOptions& options) {
  std::vector<Workload> workloads =
      select_workloads(options.suite, options.filter, options.registry->ops);
  std::vector<const Op*> ops;
  for (const Workload& workload : workloads) ops.push_back(workload.test_case.op);
  // An error should list the traits of the user's own op.
  std::ranges::stable_partition(ops, &Op::is_users);
  Where(options.worker.where).check_for(ops);
  return workloads;
}

bool is_peer(const std::string& spec, const BenchOptions& options) {
  const BackendSet& backends = options.registry->backends;
  return (std::ranges::count(backends.peers, spec) > 0 ||
          std::ranges::count(backends.declared_peers, spec) > 0 || spec == kGpuSpeedupReference) &&
         std::ranges::count(options.worker.kernels, spec) == 0;
}

std::vector<int> thread_counts(const BenchOptions& options) {
  std::set<int> counts(options.threads.begin(), options.threads.end());
  if (counts.empty()) counts = {1, options.suite == "nightly" ? available_cores() : 1};
  counts.insert(kOnGpu);
  return {counts.begin(), counts.end()};
}

MemoryLayout layout_within_budget(const Workload& workload, const BenchOptions& options) {
  // The oracle holds about three f64 copies of the operands.
  constexpr double kOracleBytesPerElement = 24;
  auto needed = static_cast<double>(hidden_bytes(workload.test_case));
  for (std::size_t i = 0; i < workload.test_case.operand_count(); ++i) {
    const Operand& operand = workload.test_case.operand(i);
    needed +=
        kOracleBytesPerElement * operand.numel() + 2.0 * operand.span() * size_of(operand.dtype);
  }
  const std::int64_t budget = options.memory_budget.value_or(physical_memory_bytes());
  if (needed > budget) {
    throw RowTooLarge(fmt::format("it needs about {:.1f} GB of memory, and the limit is {:.1f}",
                                  needed * 1e-9, budget * 1e-9));
  }
  return memory_layout_of(workload.test_case, last_level_cache_bytes());
}

std::string replay_command(const std::string& case_text, const std::string& kernel,
                           const BenchOptions& options) {
  return assay::replay_command(options.program_name, case_text, kernel,
                               options.worker.kernel_options, options.worker.allowances,
                               options.registry->backends);
}

}  // namespace assay::bench
