#pragma once

#include <algorithm>
#include <vector>

#include "reports/model/fuzz_result.hpp"

namespace assay::reports {

inline void add_tally(KernelTally& total, const KernelTally& part) {
  total.judged += part.judged;
  total.failed += part.failed;
  total.known += part.known;
  total.declined += part.declined;
  total.elements += part.elements;
  total.unproven_elements += part.unproven_elements;
  total.sampled_elements += part.sampled_elements;
  total.unproven_cases += part.unproven_cases;
  if (total.decline_reason.empty()) total.decline_reason = part.decline_reason;
  total.rows_alone += part.rows_alone;
  total.warned += part.warned;
  total.worst_error_share = std::max(total.worst_error_share, part.worst_error_share);
}

/// The tallies, with an empty one for each kernel and op that has only a failure.
inline std::vector<KernelTally> tallies_of(const FuzzResult& fuzz) {
  std::vector<KernelTally> tallies = fuzz.tallies;
  for (const Failure& failure : fuzz.failures) {
    const bool tallied = std::ranges::any_of(tallies, [&](const KernelTally& tally) {
      return tally.kernel == failure.kernel && tally.op == failure.op;
    });
    if (!tallied) tallies.push_back({.kernel = failure.kernel, .op = failure.op});
  }
  return tallies;
}

/// The failures of the kernel and op that `tally` counts.
inline std::vector<const Failure*> failures_of(const FuzzResult& fuzz, const KernelTally& tally) {
  std::vector<const Failure*> failures;
  for (const Failure& failure : fuzz.failures) {
    if (failure.kernel == tally.kernel && failure.op == tally.op) failures.push_back(&failure);
  }
  return failures;
}

}  // namespace assay::reports
