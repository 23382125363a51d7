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
    Subcommand{"report", "Merge shards and nights into one report", define_report},
    Subcommand{"list", "Show the ops, kernels, CPU targets and workloads", define_list},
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

int parse_and_run(CLI::App& app, const std::map<const CLI::App*, Action>& actions, int argc,
                  char** argv) {
  const CLI::App* const command = parse_command_line(app, argc, argv);
  if (command == nullptr) return 0;
  if (command == &app) {
    std::fputs(app.help().c_str(), stderr);
    return kUsageStatus;
  }

  // A hidden command is a worker. It writes no report, so it skips the slow GPU query.
  Report report = command->get_description().empty()
                      ? Report()
                      : start_report({argv, static_cast<std::size_t>(argc)});
  add_flags_to_report(*command, report);
  if (command->get_option_no_throw("--timeout") != nullptr) check_process_limits();
  catch_interrupts();
  return actions.at(command)(report);
}

int run(int argc, char** argv) {
  called_as = argv[0];
  CLI::App app(
      "assay tells whether a tensor kernel is right, how fast it is, and whether it regressed.",
      "assay");
  app.set_version_flag("--version", version_text, "Show the commit, LibTorch, CUDA and the GPU");
  app.footer(
      "`assay COMMAND --help` shows a command's flags, with an example.\n\n"
      "Exit status:\n"
      "  0    passed\n"
      "  1    a wrong kernel or a regression\n"
      "  2    bad usage or set-up, or nothing checked\n"
      "  3    the gate could not decide\n"
      "  130  interrupted");
  app.require_subcommand(0, 1);
  app.allow_extras();
  lay_out_help(app);
  std::map<const CLI::App*, Action> actions;
  for (const Subcommand& subcommand : kSubcommands) {
    CLI::App* const command = app.add_subcommand(subcommand.name, subcommand.description);
    if (command->get_description().empty()) command->group("");
    actions[command] = subcommand.define(*command);
  }

  try {
    return parse_and_run(app, actions, argc, argv);
  } catch (const std::exception&) {
    set_earlier_report_aside(app);
    throw;
  }
}

}  // namespace

const std::string& program_name() { return called_as; }

int run_program(int argc, char** argv) {
  try {
    survive_failed_writes();
    const int status = run(argc, argv);
    if (status == 0) check_printing();
    return status;
  } catch (const std::exception& error) {
    print_error(error.what());
    return kUsageStatus;
  }
}

}  // namespace assay::cli

int main(int argc, char** argv) {
  assay::cli::skip_libraries_teardown();
  return assay::cli::run_program(argc, argv);
}
