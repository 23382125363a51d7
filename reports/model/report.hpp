#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reports/model/bench_result.hpp"
#include "reports/model/environment.hpp"
#include "reports/model/fuzz_result.hpp"
#include "reports/model/gate_result.hpp"
#include "reports/model/grade_result.hpp"
#include "reports/model/merge_result.hpp"

namespace assay {

/// All that one command found.
struct Report {
  std::string command;  ///< Quoted for a shell.
  std::string started;  ///< UTC, as in "2026-01-31T23:59:59Z".
  Environment environment;
  bool interrupted = false;
  std::optional<FuzzResult> fuzz;
  std::optional<BenchResult> bench;
  std::optional<GateResult> gate;
  std::optional<MergeResult> merge;
  double rtol = 0;  ///< What `--rtol` and `--atol` added to every bound.
  double atol = 0;
  std::vector<std::string> warnings;  ///< About the definitions of ops.
  /// It gives the verdict. `fuzz` and `bench` then hold the details of its rows.
  std::optional<GradeResult> grade;
};

}  // namespace assay
