#pragma once

#include <string>
#include <vector>

#include "fuzz/search/trait_ranges.hpp"
#include "harness/op/op.hpp"

namespace assay::fuzz {

/// An unusual property of a case, and the edit that removes it.
struct Feature {
  /// The text to report if removing it cures the failure, such as "only when out is misaligned".
  std::string need;
  Edit remove;
  /// A key for grouping: failures that need different keys are different faults. It never holds a
  /// dtype or an option's value, because those do not tell faults apart.
  std::string identity;
  NeededTrait trait;
};

/// Misalignment, strides, options, optional tensors and 32-bit indices.
std::vector<Feature> removable_features(const Case& test_case);

/// The `remove` edit of each removable feature.
std::vector<Edit> feature_removals(const Case& test_case);

/// The dtype and values that are not finite. These explain a failure, and are left in it.
std::vector<Feature> data_features(const Case& test_case);

}  // namespace assay::fuzz
