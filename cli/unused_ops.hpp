#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "reports/model/report.hpp"
#include "system/interrupt.hpp"

// The ops that ran must not pass for one that --op names and that did not run.
namespace assay::cli {

template <class Result>
void warn_of_ops_without(const std::vector<Result>& results, const std::vector<std::string>& named,
                         std::string_view what_happened, Report& report) {
  if (interrupted()) return;
  for (const std::string& op : named) {
    const std::string warning = fmt::format("--op names {}, which {}.", op, what_happened);
    if (std::ranges::count(results, op, &Result::op) == 0 &&
        std::ranges::count(report.warnings, warning) == 0)
      report.warnings.push_back(warning);
  }
}

inline void warn_of_ops_not_fuzzed(const std::vector<std::string>& named, Report& report) {
  if (!report.fuzz) return;
  warn_of_ops_without(report.fuzz->tallies, named,
                      "was not fuzzed: no kernel has it, or --dtype or --where leaves it no case",
                      report);
}

inline void warn_of_ops_not_timed(const std::vector<std::string>& named, Report& report) {
  if (!report.bench) return;
  warn_of_ops_without(report.bench->rows, named,
                      "was not timed: no kernel has it, or the suite has no row left for it",
                      report);
}

}  // namespace assay::cli
