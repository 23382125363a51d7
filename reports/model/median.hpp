#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace assay {

/// `sorted` is not empty.
inline double median_of_sorted(std::span<const double> sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

/// `values` is not empty.
inline double median(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return median_of_sorted(sorted);
}

}  // namespace assay
