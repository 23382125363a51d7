#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

enum class GradeVerdict : std::uint8_t {
  Right,
  Wrong,       ///< It failed on a case.
  Broken,      ///< It could not be loaded.
  Unchecked,   ///< It did not fail, but too little was proved.
  BadProblem,  ///< The problem could not be loaded, or its reference failed.
  NoAnswer,
  NoProblem,  ///< An answer that fits no problem, or several.
  NotRun,     ///< The run was interrupted first.
};

inline constexpr std::array<std::string_view, 8> kGradeVerdictNames{
    "right", "wrong", "broken", "unchecked", "bad-problem", "no-answer", "no-problem", "not-run"};

constexpr std::string_view name_of(GradeVerdict verdict) {
  return kGradeVerdictNames.at(static_cast<std::size_t>(verdict));
}

/// One answer to one problem. Either may be missing.
struct GradeRow {
  std::string problem;  ///< Its path inside the folder of problems, without the extension.
  std::string answer;   ///< Its path inside the folder of answers.
  std::string problem_file;
  std::string answer_file;
  std::vector<std::string> kernels;  ///< The SPECs under which the rest of the report has it.
  GradeVerdict verdict = GradeVerdict::NotRun;
  std::string note;     ///< One line on why.
  std::string message;  ///< All of an error that belongs to no case.
  std::string replay;   ///< A shell command that shows the failure or the error.
  std::int64_t cases = 0;
  double unproven_share = 0;  ///< Of the elements in those cases.

  // Geometric means over the problem's workloads. Only a right answer has them.
  std::optional<double> speedup;
  std::optional<double> seconds;
  std::optional<double> reference_seconds;
};

/// How many answers, and how many problems by their best answer, meet one condition.
struct GradeTotal {
  std::string name;  ///< "right", or "fast_P" for right and more than P times as fast.
  std::int64_t answers = 0;
  double answer_share = 0;
  std::int64_t problems = 0;
  double problem_share = 0;
};

struct GradeResult {
  std::int64_t problems = 0;
  std::int64_t answers = 0;  ///< Those that have a problem.
  bool timed = false;
  double seconds = 0;
  std::vector<GradeTotal> totals;
  std::optional<double> speedup;  ///< The geometric mean over the rows that have one.
  std::vector<GradeRow> rows;
  std::vector<std::string> notes;
};

}  // namespace assay
