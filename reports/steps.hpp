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

/// Finds the level changes in a series of positive values. A change must exceed the series' own
/// noise, and the next value must confirm it, so a single bad night does not count.
std::vector<Step> find_steps(const std::vector<double>& values);

}  // namespace assay::reports
