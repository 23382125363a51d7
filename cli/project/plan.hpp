#pragma once

#include "cli/command_line.hpp"
#include "cli/project/file.hpp"

// Turns a project file and a command line into one command line for each kernel.
namespace assay::cli {

/// A run in the project's folder.
struct PlannedRun {
  std::string name;
  std::int64_t line = 0;  ///< Of its table, or 0 if it has none.
  Settings settings;

  /// Its flags, as words of a command line.
  std::vector<std::string> words(const CLI::App& command) const;
};

/// What the file says for one command: at the top, or for a kernel with the top as its defaults.
Settings settings_for(const CLI::App& command, const Project& project,
                      const ProjectTable* kernel = nullptr);

/// Nothing if the file has no bearing on this command line. Throws UsageError.
std::vector<PlannedRun> plan_runs(CLI::App& command, const Project& project,
                                  const SortedWords& given);

}  // namespace assay::cli
