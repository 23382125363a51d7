#pragma once

#include <optional>
#include <string>

#include "bench/options.hpp"
#include "reports/model/report.hpp"

namespace assay::bench {

struct GateOptions {
  BenchOptions bench;
  std::string baseline;          ///< A SPEC, "git:REF", or the path that `stored` was read from.
  std::optional<Report> stored;  ///< The baseline, if that is a report.
  std::string build_command;     ///< Builds the kernels in a checkout of REF.
  double threshold = 0.05;
  /// How long to go on sampling undecided rows. Nothing means 30 s, and 3 s more for each row.
  std::optional<double> seconds;
  Environment environment;  ///< Today's, to compare with a stored report's.
};

/// Checks the kernels' outputs on the workloads, then compares their speed with the baseline's. It
/// runs no kernel in this process. An interrupt leaves rows undecided. Throws UsageError.
GateResult run_gate(const GateOptions& options);

}  // namespace assay::bench
