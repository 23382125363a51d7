#pragma once

#include <vector>

#include "bench/gate/comparison.hpp"
#include "bench/gate/sides.hpp"

// Matches each candidate kernel with a baseline kernel or a stored row.
namespace assay::bench {

struct Pairing {
  std::vector<std::vector<Comparison>> comparisons;  ///< For each workload.
  std::vector<GateRow> vanished;
  std::vector<std::string> notes;
};

/// `sides` has been launched. Throws UsageError if there is nothing to compare.
Pairing pair_rows(const GateOptions& options, const std::vector<Workload>& workloads, Sides& sides);

}  // namespace assay::bench
