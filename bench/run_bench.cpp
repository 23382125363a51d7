#include "bench/run_bench.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/statistics.hpp"
#include "bench/timing/interleaved_timer.hpp"
#include "reports/model/bench_summaries.hpp"
#include "system/machine.hpp"
#include "system/shared_memory.hpp"
#include "system/usage_error.hpp"

namespace assay::bench {
namespace {

constexpr int kMostRounds = 40;
constexpr double kSecondsForRounds = 0.4;
/// Right kernels have reached twice the streamed rate, on gathers that keep hot rows in the cache.
constexpr double kMostTimesTheCeiling = 5;

/// Times rows, in a process that holds all the kernels and is replaced if one of them kills it.
class RowTimer {
 public:
  explicit RowTimer(const BenchOptions& options) : options_(options), setup_(options.worker) {
    setup_.gpu_peers = options.registry->backends.gpu_peers;
    setup_.declared_peers = options.registry->backends.declared_peers;
    for (const std::string& peer : options.registry->backends.peers) setup_.kernels.push_back(peer);
    restart_if_dead();
    for (const KernelInfo& kernel : kernels_) {
      if (kernel.is_peer) require_kernel_beside(kernel);
    }
  }

  /// The thread counts at which some kernel under test has the workload's op.
  std::vector<int> threads_for(const Workload& workload) const {
    std::vector<int> counts = thread_counts(options_);
    std::erase_if(counts, [&](int threads) {
      return std::ranges::none_of(kernels_, [&](const KernelInfo& kernel) {
        return !is_peer(kernel.spec) && kernel.has_op(workload.info.op) &&
               is_timed_with(threads, kernel);
      });
    });
    return counts;
  }

  /// The description of the torch device that the kernels under test are on, or "".
  std::string device() const {
    const auto found = std::ranges::find_if(kernels_, [&](const KernelInfo& kernel) {
      return !kernel.device.empty() && !is_peer(kernel.spec);
    });
    return found == kernels_.end() ? "" : found->device;
  }

  bool is_timed_by_events() const { return process_->is_timed_by_events(); }

  /// One row for each thread count.
  std::vector<BenchRow> measure(const Workload& workload) {
    const MemoryLayout layout = layout_within_budget(workload, options_);
    memory_.grow_to(layout.bytes);
    threads_ = threads_for(workload);
    kernels_by_threads_.assign(threads_.size(), {});
    for (int k = 0; k < std::ssize(kernels_); ++k) {
      if (!kernels_[k].has_op(workload.info.op)) continue;
      for (std::size_t t = 0; t < threads_.size(); ++t) {
        if (is_timed_with(threads_[t], kernels_[k]))
          kernels_by_threads_[t].push_back({.kernel = k});
      }
    }
    return until_no_process_is_lost([&] { return attempt(workload.info, layout); });
  }

 private:
  bool is_peer(const std::string& spec) const {
    return bench::is_peer(spec, options_) ||
           std::ranges::find(kernels_, spec, &KernelInfo::spec)->is_peer;
  }

  void require_kernel_beside(const KernelInfo& peer) const {
    for (const KernelInfo& kernel : kernels_) {
      if (!is_peer(kernel.spec) && kernel.on_gpu == peer.on_gpu) return;
    }
    throw UsageError(fmt::format(
        "--peer {} runs on the {}, and no --kernel does. {}", peer.spec,
        peer.on_gpu ? "GPU" : "CPU",
        peer.on_gpu ? "Add one, such as cuda."
                    : "For the GPU, give compiled:cuda, or a function with --device cuda."));
  }

  /// LibTorch's own kernel if the row has it, and otherwise a declared op's reference.
  const TimedKernel* speedup_reference(const std::vector<TimedKernel>& all) const {
    for (const std::string_view spec : {kGpuSpeedupReference, kSpeedupReference}) {
      for (const TimedKernel& timed : all) {
        if (kernels_[timed.kernel].spec == spec) return &timed;
      }
    }
    return nullptr;
  }

  void restart_if_dead() {
    if (process_ && process_->alive()) return;
    process_.emplace(setup_).wait_until_started();
    kernels_ = process_->kernels();
  }

  /// Peers get no second check. Returns whether any kernel needs one.
  bool keep_loose_kernels_under_test() {
    bool found = false;
    for (std::vector<TimedKernel>& kernels : kernels_by_threads_) {
      for (TimedKernel& timed : kernels) {
        timed.is_loose = timed.is_loose && !is_peer(kernels_[timed.kernel].spec);
        found = found || timed.is_loose;
      }
    }
    return found;
  }

  std::vector<BenchRow> attempt(const WorkloadInfo& workload, const MemoryLayout& layout) {
    restart_if_dead();
    process_->ask({.action = "load",
                   .case_text = workload.case_text,
                   .memory = memory_.path(),
                   .layout = layout});
    const Traffic traffic = process_->ask({.action = "fill"}).traffic;

    std::vector<InterleavedTimer> timers;
    for (std::size_t t = 0; t < threads_.size(); ++t) {
      std::vector<TimedKernel*> kernels;
      for (TimedKernel& timed : kernels_by_threads_[t]) {
        timed.process = &*process_;
        kernels.push_back(&timed);
      }
      InterleavedTimer& timer = timers.emplace_back(kernels, layout, threads_[t], false);
      timer.warm_up();
      timer.run_rounds(kFewestForMedianInterval, kMostRounds, kSecondsForRounds);
    }
    process_->ask({.action = "swap"});
    for (InterleavedTimer& timer : timers) timer.check();
    for (std::size_t t = 0; t < threads_.size(); ++t) {
      for (TimedKernel& timed : kernels_by_threads_[t]) {
        const std::string& spec = kernels_[timed.kernel].spec;
        if (options_.registry->backends.find(spec).takes_path && !is_peer(spec))
          timers[t].check_for_reuse(timed);
      }
    }
    if (keep_loose_kernels_under_test()) {
      process_->ask({.action = "tighten"});
      for (InterleavedTimer& timer : timers) timer.check_again();
    }

    std::vector<BenchRow> rows;
    for (std::size_t t = 0; t < threads_.size(); ++t) {
      const Reply ceiling = process_->ask(
          {.action = threads_[t] == kOnGpu ? "gpu-copy" : "ceiling", .threads = threads_[t]});
      BenchRow row{workload.name,
                   workload.family,
                   workload.op,
                   workload.dtype,
                   workload.case_text,
                   threads_[t],
                   traffic.read_bytes + traffic.written_bytes,
                   traffic.working_set_bytes,
                   ceiling.gigabytes_per_second};
      row.flops = traffic.flops;
      row.launch_seconds = ceiling.launch_seconds;
      for (const TimedKernel& timed : kernels_by_threads_[t]) {
        row.timings.push_back(timing_of(timed, kernels_by_threads_[t], row));
      }
      compare_with_ceiling(row);
      // A row with only peers is skipped, or a run that timed no kernel under test would pass.
      const auto is_a_peer = [&](const KernelTiming& each) { return is_peer(each.kernel); };
      if (std::ranges::all_of(row.timings, [&](const KernelTiming& each) {
            return is_a_peer(each) || each.status == TimingStatus::Declined;
          })) {
        std::erase_if(row.timings, is_a_peer);
      }
      rows.push_back(row);
    }
    return rows;
  }

  /// The stream that measures the ceiling has no hot rows, and writes every byte, so a kernel can
  /// beat it. The fastest right kernel then sets the ceiling, unless its rate cannot be believed.
  void compare_with_ceiling(BenchRow& row) const {
    const double streamed = row.ceiling_gigabytes_per_second;
    for (KernelTiming& timing : row.timings) {
      const double ratio = timing.gigabytes_per_second / streamed;
      if (timing.status == TimingStatus::Wrong) continue;
      if (ratio <= kMostTimesTheCeiling) {
        row.ceiling_gigabytes_per_second =
            std::max(row.ceiling_gigabytes_per_second, timing.gigabytes_per_second);
      } else if (!is_peer(timing.kernel)) {
        timing = {.kernel = timing.kernel, .status = TimingStatus::Declined};
        timing.is_unchecked = true;
        timing.note = fmt::format(
            "it ran at {:.0f} times the speed of memory, so it cannot have done the work in the "
            "timed call. It may return a view or a stored result",
            ratio);
      }
    }
    for (KernelTiming& timing : row.timings)
      timing.ceiling_share = timing.gigabytes_per_second / row.ceiling_gigabytes_per_second;
  }

  KernelTiming timing_of(const TimedKernel& timed, const std::vector<TimedKernel>& all,
                         const BenchRow& row) const {
    KernelTiming timing{.kernel = kernels_[timed.kernel].spec};
    if (const std::optional<Reply>& failure = timed.failure) {
      timing.note = failure->declined + failure->known_reason;
      timing.finding = failure->finding;
      if (timing.finding)
        timing.replay =
            replay_command(failure->case_text.empty() ? row.case_text : failure->case_text,
                           timing.kernel, options_);
      timing.is_unchecked = failure->proves_nothing;
      timing.status = !failure->declined.empty()       ? TimingStatus::Declined
                      : !failure->known_reason.empty() ? TimingStatus::KnownFault
                      : is_peer(timing.kernel)         ? TimingStatus::PeerFault
                                                       : TimingStatus::Wrong;
    }
    if (timed.dropped) return timing;

    timing.seconds = median_with_interval(timed.samples);
    timing.gigabytes_per_second = 1e-9 * row.necessary_bytes / timing.seconds->value;
    timing.gigaflops_per_second = 1e-9 * row.flops / timing.seconds->value;
    timing.waits_for_host = timed.waits_for_host;
    if (timing.status == TimingStatus::Wrong) return timing;
    const TimedKernel* const other = speedup_reference(all);
    if (other != nullptr && other != &timed && !other->dropped)
      timing.speedup = median_with_interval(paired_ratios(other->samples, timed.samples));
    return timing;
  }

  const BenchOptions& options_;
  WorkerSetup setup_;
  SharedMemory memory_;
  std::optional<TimingProcess> process_;
  std::vector<KernelInfo> kernels_;
  std::vector<int> threads_;                                  ///< The current workload's.
  std::vector<std::vector<TimedKernel>> kernels_by_threads_;  ///< One list for each of `threads_`.
};

void time_workloads(const BenchOptions& options, BenchResult& result) {
  std::vector<Workload> workloads = select_workloads(options);
  RowTimer timer(options);
  if (!options.worker.kernel_options.device.empty() && !timer.is_timed_by_events()) {
    if (timer.device().empty()) throw UsageError(kNoKernelTakesDevice);
    result.notes.push_back(fmt::format(
        "Rows on the GPU were timed on {}, by the host's clock, with the operands in place. Their "
        "ceiling is a copy on that device.",
        timer.device()));
  }
  std::erase_if(workloads, [&](const Workload& row) { return timer.threads_for(row).empty(); });
  if (workloads.empty()) throw UsageError(kNoKernelHasTheOps);
  for (std::size_t i = 0; i < workloads.size(); ++i) {
    const std::string& name = workloads[i].info.name;
    options.progress(fmt::format("timing {}/{}: {}", i + 1, workloads.size(), name));
    try {
      for (BenchRow& row : timer.measure(workloads[i])) result.rows.push_back(std::move(row));
    } catch (const UsageError& error) {
      const bool is_users = workloads[i].test_case.op->is_users();
      const bool is_too_large = dynamic_cast<const RowTooLarge*>(&error) != nullptr;
      // The user must fix their own row, unless only this machine is too small for some rows.
      if ((is_users && (!is_too_large || workloads.size() == 1)) ||
          !is_built_in_suite(options.suite)) {
        throw RowNotTimed(fmt::format("{}: cannot time {}: {}", options.suite, name, error.what()),
                          name);
      }
      if (is_users || !is_too_large) result.lost_rows.push_back(name);
      result.notes.push_back(fmt::format("Skipped {}: {}", name, error.what()));
    }
  }
  // A machine that is too small for every row must not pass on its fuzzing alone.
  if (!result.rows.empty()) return;
  result.lost_rows.clear();
  for (const Workload& workload : workloads) result.lost_rows.push_back(workload.info.name);
}

}  // namespace

BenchResult run_bench(const BenchOptions& options) {
  const double start = now();
  BenchResult result{.suite = options.suite};
  try {
    time_workloads(options, result);
  } catch (const Interrupted&) {
    result.notes.emplace_back("Interrupted before all workloads were timed.");
  }
  const auto is_declared = [&](const BenchRow& row) {
    return options.registry->ops.find(row.op).is_declared;
  };
  if (std::ranges::any_of(result.rows, is_declared)) {
    result.notes.emplace_back(
        "For a declared op, libtorch is the eager reference, and compiled is the reference under "
        "torch.compile.");
  }
  const auto is_shipped_on_gpu = [&](const BenchRow& row) {
    return row.threads == kOnGpu && !options.registry->ops.find(row.op).has_signature &&
           std::ranges::count(row.timings, kGpuSpeedupReference, &KernelTiming::kernel) == 0;
  };
  if (!options.worker.kernel_options.device.empty()) {
    if (std::ranges::any_of(result.rows, is_shipped_on_gpu)) {
      result.notes.emplace_back(
          "A shipped op has no peer on --device, and so no speed-up. To compare with PyTorch's "
          "kernel, add --peer libtorch:cuda, or a Python function that calls it.");
    }
  } else if (options.registry->backends.gpu_peers.empty() &&
             std::ranges::count(result.rows, kOnGpu, &BenchRow::threads) > 0) {
    result.notes.emplace_back("This LibTorch has no CUDA, so rows on the GPU have no speed-up.");
  }
  std::ranges::stable_sort(result.rows, {}, &BenchRow::threads);
  result.summaries = summaries_of(result.rows);
  result.seconds = now() - start;
  return result;
}

}  // namespace assay::bench
