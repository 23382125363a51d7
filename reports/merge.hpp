#pragma once

#include <functional>
#include <string>
#include <vector>

#include "reports/model/report.hpp"

namespace assay::reports {

struct MergeInput {
  std::string file;
  Report report;
};

struct MergeInputs {
  std::vector<MergeInput> reports;
  std::vector<std::string> problems;  ///< One for each file or folder that gave no report.
};

/// Loads each path that is a file, and every report.json at any depth under each that is a folder.
/// Throws ReportError if writing to `out_folder` would replace one input with a merge of several.
/// It ends early once `is_stopped` is true.
MergeInputs load_inputs(
    const std::vector<std::string>& paths, const std::string& out_folder,
    const std::function<bool()>& is_stopped = [] { return false; });

/// The latest night as one report, with the earlier ones as its history. It has no command yet.
Report merge(MergeInputs inputs);

/// Runs of different kernels or flags as one report, whose verdict is the worst of theirs. `file`
/// names each run, and there must be at least one. A report of several has no command yet.
Report join_runs(const std::vector<MergeInput>& runs);

}  // namespace assay::reports
