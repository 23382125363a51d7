#include "cli/timing_flags.hpp"

#include <CLI/CLI.hpp>
#include <charconv>

#include "backends/gpu/device.hpp"
#include "bench/run_bench.hpp"
#include "cli/output.hpp"
#include "cli/registry.hpp"
#include "system/machine.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

constexpr int kMostThreads = 1024;

int parse_thread_count(const std::string& text) {
  if (text == "all") return available_cores();
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (end == text.data() + text.size() && count >= 1 && count <= kMostThreads) return count;
  throw UsageError("--threads cannot be '" + text + "'. Give counts from 1 to " +
                   std::to_string(kMostThreads) + " or all, such as 1,4,all.");
}

}  // namespace

void add_timing_flags(CLI::App& command, TimingFlags& flags) {
  bench::BenchOptions& options = flags.bench;
  command
      .add_option("--suite", options.suite, "The workloads. A file has a case string on each line")
      ->type_name("quick|nightly|gpu|FILE")
      ->capture_default_str();
  add_filter_flags(command, options.filter.ops, options.filter.dtypes,
                   flags.judging.kernel_options);
  command
      .add_option("--workload", options.filter.name_parts,
                  "Only rows whose name or family contains this; repeatable")
      ->type_name("TEXT")
      ->allow_extra_args(false);
  const auto take_threads = [&options](const std::vector<std::string>& counts) {
    for (const std::string& count : counts) options.threads.push_back(parse_thread_count(count));
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--threads", take_threads,
          "Such as 1,4,all. By default 1, and 1,all for the nightly suite")
      ->type_name("LIST")
      ->delimiter(',')
      ->allow_extra_args(false);
  add_judging_flags(command, flags.judging);
  command.get_option("--kernel")->description("A kernel to time; repeatable. By default cpu");
  command.get_option("--timeout")
      ->description("After this a burst of calls is a hang. By default 60s");
  command.get_option("--memory")
      ->description("The most that a row may need. By default all there is");
  add_project_flags(command);
  add_out_flag(command, flags.out);
}

bench::BenchOptions bench_options(const TimingFlags& flags, ProgressLine& progress) {
  bench::BenchOptions options = flags.bench;
  const fuzz::JudgingOptions& judging = flags.judging;
  options.registry = judging.registry;
  options.worker.kernels = judging.kernels;
  if (judging.kernels.empty()) require_own_kernels(judging.kernel_options, judging.registry->ops);
  if (judging.kernels.empty()) {
    options.worker.kernels = {options.suite == bench::kGpuSuite ? "cuda"
                                                                : registry().backends.tuned_spec};
  }
  options.worker.kernel_options = judging.kernel_options;
  options.worker.known_files = judging.known_files;
  options.worker.allowances = judging.allowances;
  options.worker.where = judging.where;
  options.worker.timeout_seconds = judging.timeout.value_or(options.worker.timeout_seconds);
  options.memory_budget = judging.memory_budget;
  options.program_name = judging.program;
  options.progress = [&progress](const std::string& text) { progress.show(text); };
  return options;
}

BenchResult run_benchmarks(const TimingFlags& flags, ProgressLine& progress) {
  bench::BenchOptions options = bench_options(flags, progress);
  if (flags.judging.kernels.empty() && options.suite != bench::kGpuSuite &&
      device::describe().runs_own_kernels) {
    options.worker.kernels.emplace_back("cuda");
  }
  return bench::run_bench(options);
}

}  // namespace assay::cli
