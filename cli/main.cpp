#include <fmt/chrono.h>
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "cli/commands.hpp"
#include "cli/environment.hpp"
#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "cli/project/child.hpp"
#include "cli/project/run.hpp"
#include "cli/usage.hpp"
#include "system/interrupt.hpp"
#include "system/memory_limits.hpp"
#include "system/shared_memory.hpp"
#include "system/text.hpp"

namespace assay::cli {
namespace {

constexpr int kUsageStatus = 2;

/// LibTorch takes 0.1 s to unregister its ops at exit. Exit handlers run in reverse order, so this
/// skips only the destructors of objects that were created before this call.
void skip_libraries_teardown() {
  on_exit(
      [](int status, void*) {
        std::fflush(nullptr);
        remove_stale_openmp_files();
        std::_Exit(status);
      },
      nullptr);
}

struct Subcommand {
  const char* name;
  const char* description;  ///< Empty for one that is hidden.
  Action (*define)(CLI::App&);
};

constexpr std::array kSubcommands{
    Subcommand{"check", "Fuzz every kernel and run the quick benchmarks, in about a minute",
               define_check},
    Subcommand{"fuzz", "Compare kernels with LibTorch on random cases", define_fuzz},
    Subcommand{"replay", "Run one case, and show its inputs, expected, got and bound",
               define_replay},
    Subcommand{"bench", "Time kernels beside LibTorch", define_bench},
    Subcommand{"gate", "Fail if a kernel is wrong, or slower than a baseline", define_gate},
    Subcommand{"grade", "Check and time a folder of answers to a folder of problems", define_grade},
    Subcommand{"report", "Merge shards and nights into one report", define_report},
    Subcommand{"list", "Show the ops, kernels, CPU targets and workloads", define_list},
    Subcommand{"init", "Write a first assay.toml, which names your kernels", define_init},
    Subcommand{"completion", "Print a script that completes commands in your shell",
               define_completion},
    Subcommand{"timing-worker", "", define_timing_worker},
    Subcommand{"serve", "", define_serve},
    Subcommand{"join", "", define_join},
};

std::string called_as = "assay";

Report start_report(std::span<char*> arguments) {
  Report report{.command = "assay",
                .started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
                .environment = describe_environment()};
  for (const char* argument : arguments.subspan(1)) report.command += " " + shell_quote(argument);
  return report;
}

/// The commands and their flags. It parses one command line.
class Program {
 public:
  Program() {
    app_.set_version_flag("--version", version_text, "Show the commit, LibTorch, CUDA and the GPU");
    app_.footer(
        "`assay COMMAND --help` shows a command's flags, with an example.\n\n"
        "Exit status:\n"
        "  0    passed\n"
        "  1    a wrong kernel or a regression\n"
        "  2    bad usage or set-up, or nothing checked\n"
        "  3    the gate could not decide\n"
        "  130  interrupted");
    app_.require_subcommand(0, 1);
    app_.allow_extras();
    lay_out_help(app_);
    for (const Subcommand& subcommand : kSubcommands) {
      CLI::App* const command = app_.add_subcommand(subcommand.name, subcommand.description);
      if (command->get_description().empty()) command->group("");
      actions_[command] = subcommand.define(*command);
    }
  }

  CLI::App& app() { return app_; }

  /// Returns the exit status, and leaves the results in `report`.
  int parse_and_run(std::span<char*> arguments, Report& report) {
    const CLI::App* const command =
        parse_command_line(app_, static_cast<int>(arguments.size()), arguments.data());
    if (command == nullptr) return 0;
    if (command == &app_) {
      std::fputs(app_.help().c_str(), stderr);
      return kUsageStatus;
    }

    // Only a command with --out writes a report. The others skip the slow GPU query.
    if (!command->get_group().empty() && command->get_option_no_throw("--out") != nullptr)
      report = start_report(arguments);
    add_flags_to_report(*command, report);
    if (command->get_option_no_throw("--timeout") != nullptr) check_process_limits();
    catch_interrupts();
    return actions_.at(command)(report);
  }

 private:
  CLI::App app_{
      "assay tells whether a tensor kernel is right, how fast it is, and whether it regressed.",
      "assay"};
  std::map<const CLI::App*, Action> actions_;
};

int run_plainly(std::span<char*> arguments) {
  called_as = arguments.front();
  Program program;
  Report report;
  try {
    return program.parse_and_run(arguments, report);
  } catch (const std::exception&) {
    set_earlier_report_aside(program.app());
    throw;
  }
}

Report run_for_project(std::span<char*> arguments) {
  called_as = arguments.front();
  Report report;
  Program().parse_and_run(arguments, report);
  return report;
}

int run_as_typed(std::span<char*> arguments) {
  called_as = arguments.front();
  const std::vector<std::string> words(arguments.begin() + 1, arguments.end());
  // The arguments of these two are other command lines, which the parser must not act on.
  if (words.size() > 3 && words.front() == kChildArgument)
    return answer_parent(arguments, run_for_project);
  if (!words.empty() && words.front() == "complete") {
    print_completions(Program().app(), std::span(words).subspan(1));
    return 0;
  }
  const std::optional<int> status = run_project(Program().app(), words);
  return status ? *status : run_plainly(arguments);
}

int exit_status_of(int (*run)(std::span<char*>), int argc, char** argv) {
  try {
    survive_failed_writes();
    const int status = run({argv, static_cast<std::size_t>(argc)});
    if (status == 0) check_printing();
    return status;
  } catch (const std::exception& error) {
    print_error(error.what());
    return kUsageStatus;
  }
}

}  // namespace

const std::string& program_name() { return called_as; }

int run_program(int argc, char** argv) { return exit_status_of(run_plainly, argc, argv); }

}  // namespace assay::cli

int main(int argc, char** argv) {
  assay::cli::skip_libraries_teardown();
  return assay::cli::exit_status_of(assay::cli::run_as_typed, argc, argv);
}
