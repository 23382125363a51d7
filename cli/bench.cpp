#include <CLI/CLI.hpp>

#include "cli/output.hpp"
#include "cli/timing_flags.hpp"
#include "cli/unused_ops.hpp"
#include "cli/usage.hpp"

namespace assay::cli {

Action define_bench(CLI::App& command) {
  const auto flags = std::make_shared<TimingFlags>();
  add_examples(command, {"assay bench --suite nightly --op softmax --threads 1"});
  add_timing_flags(command, *flags);
  command.get_option("--kernel")
      ->description("A kernel to time; repeatable. By default cpu, and cuda if there is a GPU");
  command
      .add_option("--peer", flags->bench.worker.peers,
                  "Another kernel to compare with, whose faults do not fail the run; repeatable")
      ->type_name("SPEC")
      ->allow_extra_args(false);
  return [flags](Report& report) {
    prepare_out_folder(flags->out);
    {
      ProgressLine progress;
      report.bench = run_benchmarks(*flags, progress);
    }
    warn_of_ops_not_timed(flags->bench.filter.ops, report);
    return finish(report, flags->out);
  };
}

}  // namespace assay::cli
