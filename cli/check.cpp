#include <CLI/CLI.hpp>

#include "bench/run_bench.hpp"
#include "cli/output.hpp"
#include "cli/registry.hpp"
#include "cli/timing_flags.hpp"
#include "cli/unused_ops.hpp"
#include "cli/usage.hpp"
#include "fuzz/fuzz.hpp"
#include "harness/kernel/kernel.hpp"
#include "system/interrupt.hpp"
#include "system/machine.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

/// With the quick suite, `assay check` then takes about a minute.
constexpr double kCheckFuzzSeconds = 25;

struct CheckFlags {
  TimingFlags timing;
  fuzz::FuzzOptions fuzzing;
};

int run_check(CheckFlags& flags, Report& report) {
  prepare_out_folder(flags.timing.out);
  announce_seed(flags.fuzzing.seed);
  {
    ProgressLine progress;
    fuzz::FuzzOptions& fuzzing = flags.fuzzing;
    fuzzing.judging = flags.timing.judging;
    fuzzing.ops = flags.timing.bench.filter.ops;
    fuzzing.dtypes = flags.timing.bench.filter.dtypes;
    fuzzing.on_progress = [&](const std::string& text) { progress.show(text); };
    std::vector<std::string>& timed = flags.timing.judging.kernels;
    fuzzing.on_interpreted = [&](const std::string& spec) { std::erase(timed, spec); };
    report.fuzz = fuzz::run(fuzzing);
    const bool has_timed = !timed.empty() || fuzzing.judging.kernels.empty();
    const auto is_simulated = [](const std::string& spec) {
      return registry().backends.find(spec).is_simulated;
    };
    if (timed.size() > 1) std::erase_if(timed, is_simulated);
    try {
      if (has_timed && !interrupted()) report.bench = run_benchmarks(flags.timing, progress);
    } catch (const bench::RowNotTimed& error) {
      report.bench = {.suite = flags.timing.bench.suite,
                      .notes = {std::string("nothing was timed: ") + error.what()},
                      .lost_rows = {error.workload}};
    } catch (const UsageError& error) {
      // For example, a dtype has no workload. The fuzzer's results must still be reported.
      report.fuzz->notes.push_back(std::string("nothing was timed: ") + error.what());
    }
  }
  warn_of_ops_not_fuzzed(flags.fuzzing.ops, report);
  return finish(report, flags.timing.out);
}

}  // namespace

Action define_check(CLI::App& command) {
  const auto flags = std::make_shared<CheckFlags>();
  flags->fuzzing.seconds = kCheckFuzzSeconds;
  flags->fuzzing.jobs = available_cores();
  add_examples(command, {"assay check", "assay check --kernel python:mine.py:softmax --dtype f32"});
  add_filter_flags(command, flags->timing.bench.filter.ops, flags->timing.bench.filter.dtypes,
                   flags->timing.judging.kernel_options);
  add_judging_flags(command, flags->timing.judging);
  add_bit_flags(command, flags->timing.judging.same_bits);
  add_duration_flag(command, "--time", flags->fuzzing.seconds, "How long to fuzz. By default 25s");
  add_seed_flag(command, flags->fuzzing.seed);
  add_min_judged_flag(command, flags->fuzzing.min_judged);
  add_project_flags(command);
  add_out_flag(command, flags->timing.out);
  return [flags](Report& report) { return run_check(*flags, report); };
}

}  // namespace assay::cli
