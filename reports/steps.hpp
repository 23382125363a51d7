#pragma once

#include <cstddef>
#include <vector>

namespace assay::reports {

/// A point at which a series moved to another level.
struct Step {
  std::size_t index = 0;  ///< Of the first value at the new level.
  double before = 0;
  double after = 0;
  bool confirmed = true;  ///< False for a step at the last value, which may yet be an outlier.
};

/// The steps in a series of positive values. A step stands clear of the series' own noise, and the
/// next value must agree with it, so one bad night is no step.
std::vector<Step> find_steps(const std::vector<double>& values);

}  // namespace assay::reports
