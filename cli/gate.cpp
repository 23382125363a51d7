#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>

#include "bench/gate/run_gate.hpp"
#include "bench/gate/stored.hpp"
#include "cli/output.hpp"
#include "cli/project/child.hpp"
#include "cli/timing_flags.hpp"
#include "cli/usage.hpp"
#include "fuzz/fuzz.hpp"
#include "reports/files.hpp"
#include "system/interrupt.hpp"
#include "system/machine.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

struct GateFlags {
  TimingFlags timing;
  bench::GateOptions gate;
  std::uint64_t cases_per_op = 200;
  double min_judged = fuzz::FuzzOptions().min_judged;
};

/// A bare 5 or 0.05 could be meant either way.
double parse_threshold(const std::string& text) {
  double percent = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), percent);
  if (std::string_view(end) == "%" && percent > 0 && std::isfinite(percent)) return percent / 100;
  throw UsageError("--threshold cannot be '" + text + "'. Give a percentage above 0, such as 5%.");
}

/// Also fuzz, because tuning can break a kernel on every shape but the workloads'. The seed is
/// fixed, so that a change does not fail by chance on an older fault. Interpreted kernels are
/// taken out of `bench`.
FuzzResult fuzz_briefly(const GateFlags& flags, bench::BenchOptions& bench) {
  fuzz::FuzzOptions options{.judging = flags.timing.judging,
                            .dtypes = bench.filter.dtypes,
                            .cases_per_op = flags.cases_per_op,
                            .jobs = available_cores(),
                            .min_judged = flags.min_judged,
                            .on_progress = bench.progress};
  options.judging.kernels = bench.worker.kernels;
  options.on_interpreted = [&](const std::string& spec) { std::erase(bench.worker.kernels, spec); };
  for (const bench::Workload& workload : bench::select_workloads(bench)) {
    if (std::ranges::count(options.ops, workload.info.op) == 0)
      options.ops.push_back(workload.info.op);
  }
  return fuzz::run(options);
}

Report read_baseline(const bench::GateOptions& options) {
  Report stored = reports::read_report(options.baseline);
  // `assay report` records at least one night, and a report of joined runs has none.
  const bool is_joined =
      stored.merge && stored.merge->nights.empty() && stored.merge->sources.size() > 1;
  if (stored.bench && (is_joined || is_project_child()))
    bench::keep_timings_of(options.bench.worker.kernels, *stored.bench);
  return stored;
}

void check_then_time(const GateFlags& flags, Report& report) {
  ProgressLine progress;
  bench::GateOptions options = flags.gate;
  options.bench = bench_options(flags.timing, progress);
  options.environment = report.environment;
  if (options.baseline.ends_with(".json")) options.stored = read_baseline(options);

  if (flags.cases_per_op > 0) report.fuzz = fuzz_briefly(flags, options.bench);
  if (report.fuzz && !report.fuzz->failures.empty()) {
    report.fuzz->notes.emplace_back("Nothing was timed, since a kernel is wrong.");
  } else if (!interrupted() && !options.bench.worker.kernels.empty()) {
    report.gate = bench::run_gate(options);
  }
}

}  // namespace

Action define_gate(CLI::App& command) {
  const auto flags = std::make_shared<GateFlags>();
  bench::GateOptions& gate = flags->gate;
  add_examples(command,
               {"assay gate --baseline libtorch --kernel plugin:libmine.so",
                "assay gate --baseline git:main --build ./build.sh --kernel plugin:libmine.so"});
  command.add_option("--baseline", gate.baseline, "Another kernel, a commit, or a stored report")
      ->type_name("SPEC|git:REF|REPORT.json")
      ->required();
  command.add_option("--build", gate.build_command, "Builds your kernels in a checkout of REF")
      ->type_name("CMD");
  command
      .add_option_function<std::string>(
          "--threshold",
          [&gate](const std::string& text) { gate.threshold = parse_threshold(text); },
          "The slowdown that counts as a regression. By default 5%")
      ->type_name("PERCENT");
  add_duration_flag(command, "--time", gate.seconds,
                    "How long to sample undecided rows. By default 30s, and 3s more for each row");
  take_count(command.add_option("--cases", flags->cases_per_op,
                                "Fuzz cases for each op before timing, or 0. By default 200"),
             0, kMostCases);
  add_min_judged_flag(command, flags->min_judged);
  add_timing_flags(command, flags->timing);

  return [flags](Report& report) {
    prepare_out_folder(flags->timing.out);
    check_then_time(*flags, report);
    return finish(report, flags->timing.out);
  };
}

}  // namespace assay::cli
