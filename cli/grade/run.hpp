#pragma once

#include "cli/grade/answer.hpp"

namespace assay::cli::grading {

struct GradeRequest {
  std::string problems;
  std::string answers;
  GradeOptions options;  ///< The jobs and the shard of its `fuzzing` are those of the whole run.
  std::optional<double> time_limit;
  bool skips_timing = false;
};

/// Adds the results to `report`. Throws UsageError if there is nothing to grade.
void grade(GradeRequest request, Report& report);

}  // namespace assay::cli::grading
