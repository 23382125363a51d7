#include "cli/output.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "cli/command_line.hpp"
#include "cli/project/child.hpp"
#include "reports/files.hpp"
#include "reports/known_draft.hpp"
#include "reports/terminal.hpp"
#include "reports/text/printable.hpp"
#include "reports/verdict.hpp"
#include "system/interrupt.hpp"
#include "system/usage_error.hpp"

namespace assay::cli {
namespace {

int printing_error = 0;

}  // namespace

void add_out_flag(CLI::App& command, std::string& folder) {
  folder = "assay-out";
  command
      .add_option("--out", folder, "Folder for report.json, report.html, report.md and junit.xml")
      ->type_name("DIR")
      ->capture_default_str();
}

void prepare_out_folder(const std::string& folder) {
  if (is_project_child()) return;
  try {
    reports::prepare_folder(folder);
  } catch (const reports::ReportError& error) {
    throw UsageError(reports::printable(error.what()) + ". Name another folder with --out.");
  }
}

void set_earlier_report_aside(const CLI::App& app) {
  for (const CLI::App* command : app.get_subcommands()) {
    // `report` reads earlier reports, and `replay` writes none unless it is asked to.
    if (!runs_kernels(*command) && command->get_name() != "grade") continue;
    const CLI::Option* const out = command->get_option("--out");
    std::vector<std::string> inputs;
    for (const CLI::Option* option : command->get_options()) {
      inputs.insert(inputs.end(), option->results().begin(), option->results().end());
    }
    // A mistyped flag leaves its value here.
    std::ranges::copy(command->remaining(), std::back_inserter(inputs));
    reports::set_report_aside(out->empty() ? out->get_default_str() : out->results().back(),
                              inputs);
  }
}

void survive_failed_writes() {
  // SIG_IGN would be inherited by the commands that assay starts, such as that of --build.
  std::signal(SIGPIPE, [](int) {});
  std::signal(SIGXFSZ, [](int) {});
}

void print(const std::string& text) {
  const bool failed = std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) == EOF;
  if (failed && errno != EPIPE) printing_error = errno;
}

void print_error(const std::string& message) {
  std::fputs(fmt::format("assay: {}\n", reports::printable_block(message)).c_str(), stderr);
}

void announce_seed(std::uint64_t seed) {
  std::fputs(fmt::format("fuzzing with --seed {}\n", seed).c_str(), stderr);
}

void check_printing() {
  if (printing_error == 0) return;
  throw UsageError(fmt::format("cannot write to stdout: {}", std::strerror(printing_error)));
}

int finish(Report& report, const std::string& folder) {
  report.interrupted = report.interrupted || interrupted();
  const reports::Outcome outcome = reports::verdict_of(report).outcome;
  if (is_project_child()) return reports::exit_status(outcome);

  // The files come first, because a pager may hold up the printing.
  std::string write_error;
  try {
    reports::write_report(report, folder);
  } catch (const reports::ReportError& error) {
    write_error = reports::printable(error.what());
  }
  print(reports::to_terminal(report, reports::colour_for(stdout), reports::columns_of(stdout)));

  if (write_error.empty()) {
    if (!reports::to_known_draft(report).empty()) {
      print(fmt::format("A draft list of these faults, for --known, is {}/{}\n",
                        reports::printable(folder), reports::kKnownDraftFileName));
    }
    print(fmt::format("Reports are in {}\n", reports::printable(folder)));
  } else if (outcome == reports::Outcome::Failed) {
    print_error(write_error);  // The failure keeps its exit status.
  } else {
    throw UsageError(write_error);
  }
  return reports::exit_status(outcome);
}

}  // namespace assay::cli
