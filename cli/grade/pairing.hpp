#pragma once

#include "cli/grade/folders.hpp"
#include "reports/model/grade_result.hpp"

// Finds each answer's problem. docs/grading.md has the rules.
namespace assay::cli::grading {

/// A row of the report, with the files that it is about. Those are null if it lacks them.
struct Pair {
  GradeRow row;
  const FoundFile* problem = nullptr;
  const FoundFile* answer = nullptr;
};

struct Pairing {
  std::vector<Pair> pairs;           ///< In an order that is the same on every machine.
  std::vector<std::string> ignored;  ///< Files that are neither a problem nor an answer.
};

/// The result points into the folders. With `has_function`, the user has named the answers'
/// function, so a problem may be its own answer.
Pairing pair_up(const FoundFolder& problems, const FoundFolder& answers, bool has_function);

}  // namespace assay::cli::grading
