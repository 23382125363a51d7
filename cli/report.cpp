#include <CLI/CLI.hpp>
#include <memory>

#include "cli/commands.hpp"
#include "harness/usage_error.hpp"
#include "reports/merge.hpp"
#include "reports/report_error.hpp"
#include "reports/text/phrases.hpp"
#include "reports/text/printable.hpp"

namespace assay::cli {
namespace {

struct ReportFlags {
  std::vector<std::string> inputs;
  std::string out;
};

reports::MergeInputs load(const ReportFlags& flags) {
  try {
    reports::MergeInputs inputs = reports::load_inputs(flags.inputs, flags.out);
    // An empty report must not replace an earlier one.
    if (inputs.reports.empty()) throw reports::ReportError(reports::joined(inputs.problems, "\n"));
    return inputs;
  } catch (const reports::ReportError& error) {
    throw UsageError(reports::printable_block(error.what()));
  }
}

}  // namespace

Action define_report(CLI::App& command) {
  auto flags = std::make_shared<ReportFlags>();
  command
      .add_option("INPUT", flags->inputs,
                  "A report.json, or a folder with such files at any depth: shards, nights or both")
      ->required();
  add_out_flag(command, flags->out);

  return [flags](Report& report) {
    Report merged = reports::merge(load(*flags));
    merged.command = report.command;
    return finish(merged, flags->out);
  };
}

}  // namespace assay::cli
