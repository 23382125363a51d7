#pragma once

#include <functional>
#include <optional>
#include <span>

#include "cli/project/plan.hpp"
#include "system/worker.hpp"

// Each kernel of a project runs in a new process of this program. It then has its own ops and
// environment, and a fault in it costs no other kernel its results.
namespace assay::cli {

/// The first argument of such a process.
inline constexpr std::string_view kChildArgument = "project-run";

struct ChildResult {
  std::optional<Report> report;
  std::string error;  ///< Why there is no final report.
  bool interrupted = false;
};

/// Runs `command` in `folder`, and passes an interrupt on to it. `program` is how its report calls
/// assay.
ChildResult run_in_child(const std::string& program, const CLI::App& command, const PlannedRun& run,
                         const std::filesystem::path& folder);

/// The main function of that process. `run` parses and runs an ordinary command line.
int answer_parent(std::span<char*> arguments, const std::function<Report(std::span<char*>)>& run);

/// A run in a fork of this process, for when many must start quickly. It has LibTorch loaded and
/// shares the warm interpreters, but cannot have an environment of its own. It prints nothing.
class ForkedChild {
 public:
  using Send = std::function<void(const Report&)>;

  /// The last report that `run` sends stands for its result, if the process is lost.
  explicit ForkedChild(const std::function<Report(const Send&)>& run);

  /// Does not wait. Nothing while it runs.
  std::optional<ChildResult> try_finish();

  const std::optional<Report>& last_report() const { return result_.report; }
  Worker& worker() { return worker_; }

 private:
  Worker worker_;
  ChildResult result_;
};

/// A child's error without its traceback, and without a full stop.
std::string on_one_line(const std::string& error);

/// Whether this is a process that run_in_child has started. It prints and stores no report.
bool is_project_child();

}  // namespace assay::cli
