#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace assay {

/// `values` is not empty.
inline double median(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

}  // namespace assay
