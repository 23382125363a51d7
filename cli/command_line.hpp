#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/commands.hpp"

// What CLI11 knows of a command's flags, for project files and for completion.
namespace assay::cli {

/// The subcommand of this name that the help shows, or null.
CLI::App* find_command(CLI::App& app, const std::string& name);

/// Whether a project file's kernels are run by this command.
bool runs_kernels(const CLI::App& command);

bool takes_value(const CLI::Option& option);
bool is_repeatable(const CLI::Option& option);

/// The forms of its value that the help shows, such as "quick", "nightly" and "FILE". A form with
/// capitals is a placeholder.
std::vector<std::string> value_forms(const CLI::Option& option);

struct GivenFlag {
  const CLI::Option* option;
  std::string value;  ///< "true" for a flag that takes none.
};

/// The words after a subcommand, sorted without acting on any of them.
struct SortedWords {
  std::vector<GivenFlag> flags;
  std::vector<std::string> positionals;
  std::vector<std::string> unknown_flags;
  const CLI::Option* lacks_value = nullptr;  ///< The last word, if it is a flag that needs one.
};

SortedWords sort_words(const CLI::App& command, std::span<const std::string> words);

/// Has the command read these values of a flag, and throws UsageError if it refuses them. That
/// spoils the command for parsing. Values that need the ops of `--define` are not checked.
void try_values(CLI::App& command, const std::string& flag, const std::vector<std::string>& values);

}  // namespace assay::cli
