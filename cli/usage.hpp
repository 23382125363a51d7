#pragma once

#include <initializer_list>
#include <string_view>

#include "cli/commands.hpp"

// Help text, and usage errors that say how to fix the command line.
namespace assay::cli {

/// For a flag that `command` lacks. It names the nearest, or the commands that have the flag.
std::string unknown_flag_message(const CLI::App& app, const CLI::App& command,
                                 const std::string& flag);

/// Fits the help of `app` and of its later subcommands to the terminal.
void lay_out_help(CLI::App& app);

/// Ends the command's help with these lines, each of which a test runs.
void add_examples(CLI::App& command, std::initializer_list<std::string_view> examples);

/// Returns the chosen subcommand, or `app` if there is none, or null once help or the version has
/// been printed. Throws UsageError.
const CLI::App* parse_command_line(CLI::App& app, int argc, char** argv);

}  // namespace assay::cli
