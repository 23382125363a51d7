#pragma once

#include <optional>
#include <span>
#include <string>

#include "cli/commands.hpp"

namespace assay::cli {

/// Runs the kernels of a project file, writes one report, and returns the exit status. Returns
/// nothing if no file bears on the command line, whose `words` start with the subcommand. It spoils
/// `app` for parsing. Throws UsageError.
std::optional<int> run_project(CLI::App& app, std::span<const std::string> words);

}  // namespace assay::cli
