#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands.hpp"

// Finds and reads assay.toml, or [tool.assay] in pyproject.toml. docs/project.md has the format.
namespace assay::cli {

inline constexpr const char* kProjectFileName = "assay.toml";

/// The values of one flag. With none, the flag is left out, whatever a wider table says.
struct Setting {
  std::vector<std::string> values;
  std::int64_t line = 0;  ///< 0 if it is from the command line.
};

struct Settings {
  std::map<std::string, Setting> flags;          ///< By name, such as "--time".
  std::map<std::string, std::string> variables;  ///< Of the environment.
};

/// The top level or one kernel's table.
struct ProjectTable {
  std::string name;
  std::int64_t line = 0;
  Settings for_all;
  std::map<std::string, Settings> for_command;
};

struct Project {
  std::string file;              ///< As messages show it.
  std::filesystem::path folder;  ///< Absolute. The file's paths start here.
  ProjectTable top;
  std::vector<ProjectTable> kernels;  ///< In the file's order.

  /// Such as "assay.toml:7: ", to start a message. Nothing for line 0.
  std::string place(std::int64_t line) const;
};

/// `--config`.
CLI::Option* add_config_flag(CLI::App& command);

/// The file that configures `folder` itself, if any. Throws UsageError if two do.
std::optional<std::filesystem::path> project_file_in(const std::filesystem::path& folder);

/// Reads the file that `--config` names, or without one the nearest. Its keys are the flags of the
/// commands of `app`, which this spoils for parsing. Throws UsageError.
std::optional<Project> load_project(CLI::App& app, const std::optional<std::string>& config);

}  // namespace assay::cli
