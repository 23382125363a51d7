#pragma once

#include <span>
#include <vector>

#include "reports/model/bench_result.hpp"
#include "reports/model/median.hpp"

namespace assay::bench {

/// The fewest values whose range is a 95% interval for their median.
inline constexpr int kFewestForMedianInterval = 6;

/// The median, with an interval between two order statistics that holds the true median with at
/// least 95% probability for any distribution. Too few values give their whole range. `values` must
/// not be empty.
Estimate median_with_interval(std::vector<double> values);

/// `numerators[i] / denominators[i]` for each i.
std::vector<double> paired_ratios(std::span<const double> numerators,
                                  std::span<const double> denominators);

/// The t that Student's distribution exceeds with probability `tail`.
double student_t_above(int degrees_of_freedom, double tail);

}  // namespace assay::bench
