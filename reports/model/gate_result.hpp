#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reports/model/bench_result.hpp"
#include "reports/model/finding.hpp"

namespace assay {

enum class GateVerdict : std::uint8_t {
  Faster,     ///< Shown to be faster, and measured so by more than the threshold.
  Same,       ///< Shown not to be slower by more than the threshold.
  Slower,     ///< Shown to be slower by more than the threshold. Exit status 1.
  Undecided,  ///< Too noisy to tell in the time allowed. Exit status 3, unless a row gives 1.
  Wrong,      ///< The candidate is wrong, crashed or hung, so it has no figure. Exit status 1.
  Vanished,   ///< The baseline has this row and the candidate no longer does. A warning.
  New,        ///< The baseline lacks this row or fails on it, so there is nothing to compare.
};

inline constexpr std::array<std::string_view, 7> kGateVerdictNames{
    "faster", "same", "slower", "undecided", "wrong", "vanished", "new"};

constexpr std::string_view name_of(GateVerdict verdict) {
  return kGateVerdictNames.at(static_cast<std::size_t>(verdict));
}

/// One candidate kernel on one workload at one thread count.
struct GateRow {
  std::string workload;
  std::string family;
  std::string op;
  std::string dtype;
  std::string case_text;
  int threads = 1;
  std::string kernel;  ///< The candidate's SPEC.

  GateVerdict verdict = GateVerdict::Undecided;
  /// The candidate's time over the baseline's: 1.1 is 10% slower. The interval is corrected for the
  /// number of rows and for repeated testing. Absent if there was too little to compare.
  std::optional<Estimate> time_ratio;
  double candidate_seconds = 0;  ///< Median wall time of a call, or 0 if it was not timed.
  double baseline_seconds = 0;
  int launches = 0;  ///< Pairs of fresh processes that timed this row.

  std::string note;                ///< Such as why the row is new, or a baseline's known fault.
  std::optional<Finding> finding;  ///< For Wrong.
  std::string replay;              ///< A shell command that shows the finding.
  bool is_unchecked = false;       ///< Undecided because it could not be checked.
};

struct GateResult {
  std::string suite;            ///< "quick", "nightly" or a file's path.
  std::string baseline;         ///< As given: a SPEC, "git:REF" or a report's path.
  std::string baseline_commit;  ///< What REF named, or the stored report's commit, or empty.
  double threshold = 0;         ///< 0.05 is 5%.
  double seconds = 0;
  std::vector<GateRow> rows;
  std::vector<std::string> notes;  ///< Warnings, such as that the stored report's CPU differs.
};

}  // namespace assay
