#include "bench/gate/pairing.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "system/usage_error.hpp"

namespace assay::bench {
namespace {

using Specs = std::vector<std::string>;

std::string kind_of(const std::string& spec) { return spec.substr(0, spec.find(':')); }
std::string last_part_of(const std::string& spec) { return spec.substr(spec.rfind(':') + 1); }

/// The baseline kernel for `spec`: the same SPEC, else the same name in another library, else the
/// only candidate.
std::optional<std::string> counterpart(const std::string& spec, const Specs& choices) {
  auto found = std::ranges::find(choices, spec);
  if (found == choices.end()) found = std::ranges::find(choices, last_part_of(spec), last_part_of);
  if (found != choices.end()) return *found;
  return choices.size() == 1 ? std::optional(choices.front()) : std::nullopt;
}

Specs specs_with(const TimingProcess& process, const std::string& op, int threads) {
  Specs specs;
  for (const KernelInfo& kernel : process.kernels()) {
    if (kernel.has_op(op) && is_timed_with(threads, kernel)) specs.push_back(kernel.spec);
  }
  return specs;
}

TimedKernel timed_kernel_for(TimingProcess& process, const std::string& spec,
                             const std::string& op) {
  const std::vector<KernelInfo>& kernels = process.kernels();
  const auto found = std::ranges::find_if(
      kernels, [&](const KernelInfo& kernel) { return kernel.spec == spec && kernel.has_op(op); });
  return {.process = &process, .kernel = static_cast<int>(found - kernels.begin())};
}

class Pairer {
 public:
  Pairer(const GateOptions& options, Sides& sides) : options_(options), sides_(sides) {}

  /// Adds today's rows of a workload to `comparisons`, and the baseline's others to `vanished`.
  void pair(const WorkloadInfo& workload, int threads, bool is_in_suite,
            std::vector<Comparison>& comparisons, std::vector<GateRow>& vanished) {
    const BenchRow* stored = stored_row(workload, threads);
    const Specs choices = options_.stored ? stored_specs(stored)
                                          : specs_with(sides_.baseline(), workload.op, threads);
    const std::string speedup_reference =
        speedup_reference_for(threads, options_.bench.worker.kernel_options);
    std::set<std::string> chosen;

    for (const std::string& spec :
         is_in_suite ? specs_with(sides_.candidate(), workload.op, threads) : Specs{}) {
      if (options_.stored && spec == speedup_reference) continue;
      Comparison& comparison = comparisons.emplace_back(
          Comparison{row_for(workload, threads, spec),
                     timed_kernel_for(sides_.candidate(), spec, workload.op)});
      const std::optional<std::string> old =
          sides_.is_new(spec) ? std::nullopt : counterpart(spec, choices);
      if (old) chosen.insert(*old);
      if (!old || (stored != nullptr && stored->case_text != workload.case_text)) {
        comparison.baseline.dropped = true;
        comparison.row.note = old ? "The stored row of this name is another case."
                                  : "The baseline has no such row for this kernel.";
        continue;
      }
      if (stored != nullptr && speedup_reference == kGpuSpeedupReference &&
          options_.bench.registry->backends.gpu_peers.empty()) {
        throw UsageError(
            "the stored times on the GPU are ratios to libtorch:cuda, which this build lacks. "
            "Build against a CUDA LibTorch, or give --baseline a SPEC or git:REF.");
      }
      comparison.is_successor = has_successor(*old);
      comparison.baseline = timed_kernel_for(
          sides_.baseline(), stored != nullptr ? speedup_reference : *old, workload.op);
      if (stored != nullptr) comparison.stored = stored_ratio(*stored, *old);
    }

    for (const std::string& old : choices) {
      if (chosen.contains(old) || !has_successor(old)) continue;
      vanished.push_back(row_for(workload, threads, old, GateVerdict::Vanished,
                                 is_in_suite ? "This kernel is gone, or no longer has the op."
                                             : "The suite no longer has this workload."));
    }
  }

  /// The suite's workloads as the baseline's build defines them.
  std::vector<WorkloadInfo> baseline_workloads() {
    if (!sides_.commit().empty()) {
      // An error only means that a suite's file is newer than the commit.
      return sides_.baseline()
          .try_ask({.action = "workloads", .suite = options_.bench.suite})
          .workloads;
    }
    std::vector<WorkloadInfo> workloads;
    if (!options_.stored || options_.stored->bench->suite != options_.bench.suite) return workloads;
    for (const BenchRow& row : options_.stored->bench->rows) {
      if (std::ranges::count(workloads, row.workload, &WorkloadInfo::name) > 0) continue;
      workloads.push_back({row.workload, row.family, row.op, row.dtype, row.case_text});
    }
    return workloads;
  }

 private:
  /// A row that only LibTorch has is not Vanished. One that only an older plug-in has is.
  bool has_successor(const std::string& old) const {
    return std::ranges::count(options_.bench.worker.kernels, kind_of(old), kind_of) > 0;
  }

  const BenchRow* stored_row(const WorkloadInfo& workload, int threads) const {
    if (!options_.stored) return nullptr;
    for (const BenchRow& row : options_.stored->bench->rows) {
      if (row.workload == workload.name && row.threads == threads) return &row;
    }
    return nullptr;
  }

  /// The stored kernels that have a usable ratio, except the peers that `assay bench` adds.
  Specs stored_specs(const BenchRow* row) const {
    Specs specs;
    if (row == nullptr) return specs;
    for (const KernelTiming& timing : row->timings) {
      const bool is_usable = timing.speedup && timing.speedup->low > 0 &&
                             timing.speedup->value > 0 && timing.speedup->high > 0;
      if (is_usable && !is_peer(timing.kernel, options_.bench)) specs.push_back(timing.kernel);
    }
    return specs;
  }

  static StoredRatio stored_ratio(const BenchRow& row, const std::string& spec) {
    if (std::ranges::count(row.timings, spec, &KernelTiming::kernel) > 1) {
      throw UsageError("several runs in the stored report timed " + spec + " on " + row.workload +
                       ". Store a report for each, as with `assay bench NAME --out NAME`.");
    }
    const Estimate speedup = *std::ranges::find(row.timings, spec, &KernelTiming::kernel)->speedup;
    return {-std::log(speedup.value), std::log(speedup.high / speedup.low) / 2};
  }

  const GateOptions& options_;
  Sides& sides_;
};

std::vector<std::string> environment_warnings(const Environment& then, const Environment& today) {
  const auto hardware = [](const Environment& environment) {
    return environment.cpu + " with " + std::to_string(environment.cores) + " cores and " +
           environment.target;
  };
  std::vector<std::string> warnings;
  if (hardware(then) != hardware(today)) {
    warnings.push_back("The hardware differs: the stored report is from " + hardware(then) +
                       ", and this is " + hardware(today) + ". Ratios to LibTorch may differ too.");
  }
  if (then.gpu != today.gpu && !then.gpu.empty() && !today.gpu.empty()) {
    warnings.push_back("The GPU differs: the stored report is from " + then.gpu + ", and this is " +
                       today.gpu + ".");
  }
  if (then.libtorch != today.libtorch) {
    warnings.push_back("The stored report's ratios are to LibTorch " + then.libtorch +
                       ", and this is " + today.libtorch + ".");
  }
  return warnings;
}

}  // namespace

Pairing pair_rows(const GateOptions& options, const std::vector<Workload>& workloads,
                  Sides& sides) {
  Pairer pairer(options, sides);
  Pairing pairing;
  const std::vector<int> counts = thread_counts(options.bench);
  std::set<std::string> names;
  std::size_t rows = 0;
  for (const Workload& workload : workloads) {
    names.insert(workload.info.name);
    std::vector<Comparison>& comparisons = pairing.comparisons.emplace_back();
    for (const int threads : counts)
      pairer.pair(workload.info, threads, true, comparisons, pairing.vanished);
    rows += comparisons.size();
  }
  for (const WorkloadInfo& old : pairer.baseline_workloads()) {
    if (names.contains(old.name) || !options.bench.filter.passes(old)) continue;
    std::vector<Comparison> none;
    for (const int threads : counts) pairer.pair(old, threads, false, none, pairing.vanished);
  }
  if (rows == 0 && pairing.vanished.empty()) throw UsageError(kNoKernelHasTheOps);

  if (options.stored) {
    pairing.notes = environment_warnings(options.stored->environment, options.environment);
  }
  for (const KernelInfo& kernel : sides.candidate().kernels()) {
    if (!kernel.device.empty() && !is_peer(kernel.spec, options.bench))
      pairing.notes.push_back(kernel.spec + " was timed on " + kernel.device + ".");
  }
  return pairing;
}

}  // namespace assay::bench
