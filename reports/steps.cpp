#include "reports/steps.hpp"

#include <algorithm>
#include <cmath>

#include "reports/model/median.hpp"

namespace assay::reports {
namespace {

/// The smallest factor that counts as a step.
double threshold_for(const std::vector<double>& values) {
  constexpr std::size_t kEnoughToMeasureNoise = 6;
  if (values.size() < kEnoughToMeasureNoise) return 1.10;
  std::vector<double> moves;
  for (std::size_t i = 1; i < values.size(); ++i) {
    moves.push_back(std::abs(std::log(values[i] / values[i - 1])));
  }
  // With normal noise the median move is 0.95 standard deviations, and a few steps barely shift it.
  return std::max(1.05, std::exp(5 * median(moves)));
}

}  // namespace

std::vector<Step> find_steps(const std::vector<double>& values) {
  const double threshold = threshold_for(values);
  std::vector<Step> steps;
  std::vector<double> sorted;  // The values since the last step.
  for (std::size_t i = 1; i < values.size(); ++i) {
    sorted.insert(std::ranges::upper_bound(sorted, values[i - 1]), values[i - 1]);
    const double level = median_of_sorted(sorted);
    const auto side_of = [&](double value) {
      return static_cast<int>(value > level * threshold) -
             static_cast<int>(value < level / threshold);
    };
    const bool is_last = i + 1 == values.size();
    if (side_of(values[i]) == 0 || (!is_last && side_of(values[i + 1]) != side_of(values[i])))
      continue;
    steps.push_back({i, level, values[i], !is_last});
    sorted.clear();
  }
  return steps;
}

}  // namespace assay::reports
