#pragma once

#include <functional>
#include <span>
#include <string>

#include "reports/model/report.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace assay::cli {

/// Runs a subcommand whose flags have been parsed, and returns the exit status. `report` arrives
/// with its command, time and environment filled in.
using Action = std::function<int(Report& report)>;

// Each adds the flags of one subcommand to `command`.
Action define_check(CLI::App& command);
Action define_fuzz(CLI::App& command);
Action define_replay(CLI::App& command);
Action define_bench(CLI::App& command);
Action define_gate(CLI::App& command);
Action define_grade(CLI::App& command);
Action define_timing_worker(CLI::App& command);
Action define_report(CLI::App& command);
Action define_list(CLI::App& command);
Action define_init(CLI::App& command);
Action define_completion(CLI::App& command);
Action define_serve(CLI::App& command);
Action define_join(CLI::App& command);

/// For the scripts of `assay completion`: prints the choices for the last of `words`.
void print_completions(CLI::App& app, std::span<const std::string> words);

/// Runs a whole command line, and returns the exit status. Unlike main, it runs no project file.
int run_program(int argc, char** argv);

/// How the program was called, such as "./assay".
const std::string& program_name();

}  // namespace assay::cli
