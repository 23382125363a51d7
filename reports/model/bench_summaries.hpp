#pragma once

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "reports/model/bench_result.hpp"

namespace assay {

/// Counts one more speed-up in the summary that has the family, kernel and threads of `key`.
inline void add_speedup(std::vector<BenchSummary>& summaries, const BenchSummary& key,
                        double speedup) {
  auto found = std::ranges::find_if(summaries, [&](const BenchSummary& summary) {
    return summary.family == key.family && summary.kernel == key.kernel &&
           summary.threads == key.threads;
  });
  if (found == summaries.end()) found = summaries.insert(found, key);
  const double rows = ++found->rows;
  found->lowest = rows == 1 ? speedup : std::min(found->lowest, speedup);
  found->geometric_mean =
      std::pow(found->geometric_mean, (rows - 1) / rows) * std::pow(speedup, 1 / rows);
}

/// For each thread count: each kernel's speed-ups over each family, then over all rows.
inline std::vector<BenchSummary> summaries_of(const std::vector<BenchRow>& rows) {
  // A kernel that is wrong on any row gets no headline.
  std::set<std::string> wrong;
  for (const BenchRow& row : rows) {
    for (const KernelTiming& timing : row.timings) {
      if (timing.status == TimingStatus::Wrong) wrong.insert(timing.kernel);
    }
  }
  std::vector<BenchSummary> summaries;
  for (const bool whole_suite : {false, true}) {
    for (const BenchRow& row : rows) {
      for (const KernelTiming& timing : row.timings) {
        if (!timing.speedup || wrong.contains(timing.kernel)) continue;
        add_speedup(summaries, {whole_suite ? "" : row.family, timing.kernel, row.threads},
                    timing.speedup->value);
      }
    }
  }
  std::ranges::stable_sort(summaries, {}, &BenchSummary::threads);
  return summaries;
}

}  // namespace assay
