#pragma once

#include <string>
#include <vector>

#include "harness/op/op.hpp"

namespace assay::fuzz {

/// Something out of the ordinary about a case, and how to take it away.
struct Feature {
  /// What to say if the failure goes with it, such as "only when out is misaligned".
  std::string need;
  Edit remove;
  /// Whether failures that differ in it are different faults. A dtype or an option's value is not.
  std::string identity;
};

/// Misalignment, strides, options, optional tensors and 32-bit indices.
std::vector<Feature> removable_features(const Case& test_case);

/// The `remove` of each of those.
std::vector<Edit> feature_removals(const Case& test_case);

/// The dtype and values that are not finite. These explain a failure, and are left in it.
std::vector<Feature> data_features(const Case& test_case);

}  // namespace assay::fuzz
