#include <CLI/CLI.hpp>
#include <cstdio>
#include <memory>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/usage.hpp"
#include "reports/merge.hpp"
#include "reports/text/phrases.hpp"
#include "reports/verdict.hpp"
#include "system/interrupt.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

struct ReportFlags {
  std::vector<std::string> inputs;
  std::string out;
};

}  // namespace

Action define_report(CLI::App& command) {
  auto flags = std::make_shared<ReportFlags>();
  add_examples(command, {"assay report shard-1 shard-2 --out tonight"});
  command
      .add_option("INPUT", flags->inputs,
                  "A report.json, or a folder with such files at any depth: shards, nights or both")
      ->type_name("PATH")
      ->required();
  add_out_flag(command, flags->out);

  return [flags](Report& report) {
    reports::MergeInputs inputs = reports::load_inputs(flags->inputs, flags->out, interrupted);
    if (interrupted()) {
      std::fputs("assay: interrupted, so nothing was merged\n", stderr);
      return reports::exit_status(reports::Outcome::Interrupted);
    }
    // An empty report must not replace an earlier one.
    if (inputs.reports.empty()) throw UsageError(reports::joined(inputs.problems, "\n"));
    Report merged = reports::merge(std::move(inputs));
    merged.command = report.command;
    return finish(merged, flags->out);
  };
}

}  // namespace assay::cli
