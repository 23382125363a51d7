#pragma once

#include "cli/grade/pairing.hpp"
#include "cli/project/child.hpp"
#include "cli/timing_flags.hpp"

// Checks or times one answer. That loads the problem's ops, so each call needs a new process.
namespace assay::cli::grading {

struct GradeOptions {
  TimingFlags timing;  ///< Its `judging` is for fuzzing too.
  fuzz::FuzzOptions fuzzing;
  std::string function;  ///< Empty means the usual one for the kind of problem.
  /// The user's flags that `assay fuzz` and `assay bench` take too, each after a space.
  std::string fuzz_flags;
  std::string bench_flags;
};

// Both return a report whose `grade` has one row. Before each step they send the row as it should
// stand if that step never ends.
Report check_answer(const Pair& pair, GradeOptions options, const ForkedChild::Send& send);
/// The row must be that of a right answer.
Report time_answer(const Pair& pair, GradeOptions options, const ForkedChild::Send& send);

/// Gives the row an error that belongs to no case.
void set_error(GradeRow& row, const std::string& error);

}  // namespace assay::cli::grading
