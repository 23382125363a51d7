#pragma once

#include <functional>
#include <optional>
#include <span>

#include "cli/project/plan.hpp"

// Each kernel of a project runs in a new process of this program. It then has its own ops and
// environment, and a fault in it costs no other kernel its results.
namespace assay::cli {

/// The first argument of such a process.
inline constexpr std::string_view kChildArgument = "project-run";

struct ChildResult {
  std::optional<Report> report;
  std::string error;  ///< Why there is no report.
  bool interrupted = false;
};

/// Runs `command` in `folder`, and passes an interrupt on to it. `program` is how its report calls
/// assay.
ChildResult run_in_child(const std::string& program, const CLI::App& command, const PlannedRun& run,
                         const std::filesystem::path& folder);

/// The main function of that process. `run` parses and runs an ordinary command line.
int answer_parent(std::span<char*> arguments, const std::function<Report(std::span<char*>)>& run);

/// Whether this is such a process. It prints and stores no report.
bool is_project_child();

}  // namespace assay::cli
