#include "bench/gate/decision.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bench/statistics.hpp"

namespace assay::bench {
namespace {

/// The chance that any interval of a run, at any launch, lies wholly above its row's true ratio.
/// The same goes for below.
constexpr double kRisk = 0.05;
constexpr int kFewestLaunches = 4;
constexpr int kConfirmations = 2;
/// A lower limit, because a few launches can agree by luck and understate the noise.
constexpr double kLeastDeviation = 0.003;
/// One launch in this many is trimmed from each end.
constexpr int kLaunchesPerTrim = 8;

}  // namespace

Estimate RowDecision::estimate() const {
  // Tukey and McLaughlin's interval for a trimmed mean, which a disturbed launch cannot stretch.
  std::vector<double> values = log_ratios_;
  std::ranges::sort(values);
  const int n = launches(), trimmed = n / kLaunchesPerTrim, kept = n - 2 * trimmed;
  const double centre = std::reduce(values.begin() + trimmed, values.end() - trimmed) / kept;

  const double lowest = values[trimmed], highest = values[n - 1 - trimmed];
  for (double& value : values) value = std::clamp(value, lowest, highest);
  const double mean = std::reduce(values.begin(), values.end()) / n;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double deviation = std::max(kLeastDeviation, std::sqrt(squares * n / (kept * (kept - 1))));

  // The shares f / (n (n + 1)) for n >= f add up to 1, so the test may repeat at every launch.
  const double risk = kRisk / rows_ * kFewestLaunches / (n * (n + 1.0));
  // A stored ratio comes from a single launch, which varied as much as each of today's.
  const double error = deviation * std::sqrt(1.0 / n + (stored_ ? 1 : 0));
  const double margin =
      std::hypot(student_t_above(kept - 1, risk) * error, stored_ ? stored_->log_margin : 0);
  return {std::exp(centre), std::exp(centre - margin), std::exp(centre + margin)};
}

void RowDecision::add_launch(double ratio) {
  log_ratios_.push_back(std::log(ratio) - (stored_ ? stored_->log_ratio : 0));
  if (launches() < kFewestLaunches) return;
  ratio_ = estimate();

  const double limit = 1 + threshold_;
  if (ratio_->low > limit) {
    // A row that looks slower must be confirmed by further launches, independent of those so far.
    const bool confirms = confirmations_ && log_ratios_.back() > std::log(limit);
    confirmations_ = confirms ? *confirmations_ + 1 : 0;
    if (confirmations_ == kConfirmations) verdict_ = GateVerdict::Slower;
    return;
  }
  confirmations_.reset();
  if (ratio_->high < 1 && ratio_->value < 1 / limit) {
    verdict_ = GateVerdict::Faster;
  } else if (ratio_->high < limit) {
    verdict_ = GateVerdict::Same;
  }
}

bool RowDecision::needs_more_launches() const {
  return verdict_ == GateVerdict::Undecided &&
         (launches() < kFewestLaunches || confirmations_.has_value());
}

}  // namespace assay::bench
