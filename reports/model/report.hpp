#pragma once

#include <optional>
#include <string>

#include "reports/model/bench_result.hpp"
#include "reports/model/environment.hpp"
#include "reports/model/fuzz_result.hpp"
#include "reports/model/gate_result.hpp"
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
};

}  // namespace assay
