#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "harness/usage_error.hpp"
#include "harness/worker/interrupt.hpp"
#include "reports/files.hpp"
#include "reports/terminal.hpp"
#include "reports/text/printable.hpp"
#include "reports/verdict.hpp"

namespace assay::cli {

void add_out_flag(CLI::App& command, std::string& folder) {
  folder = "assay-out";
  command
      .add_option("--out", folder, "Folder for report.json, report.html, report.md and junit.xml")
      ->type_name("DIR")
      ->capture_default_str();
}

void prepare_out_folder(const std::string& folder) {
  try {
    reports::prepare_folder(folder);
  } catch (const reports::ReportError& error) {
    throw UsageError(reports::printable(error.what()) + ". Name another folder with --out.");
  }
}

int finish(Report& report, const std::string& folder) {
  report.interrupted = report.interrupted || interrupted();
  const reports::Outcome outcome = reports::verdict_of(report).outcome;

  // The files come first, because printing into a closed pipe ends the process.
  std::string write_error;
  try {
    reports::write_report(report, folder);
  } catch (const reports::ReportError& error) {
    write_error = reports::printable(error.what());
  }
  std::fputs(reports::to_terminal(report, reports::colour_for(stdout)).c_str(), stdout);

  if (write_error.empty()) {
    fmt::print("Reports are in {}\n", reports::printable(folder));
  } else if (outcome == reports::Outcome::Failed) {
    fmt::print(stderr, "assay: {}\n", write_error);  // The failure keeps its exit status.
  } else {
    throw UsageError(write_error);
  }
  return reports::exit_status(outcome);
}

}  // namespace assay::cli
