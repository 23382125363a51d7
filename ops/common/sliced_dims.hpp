#pragma once

#include "harness/op/op.hpp"

// For the ops that work on slices along their `dim` option.
namespace assay::ops {

/// The dims that `dim` names among `rank` dims, whether it is one number or a list. Empty if
/// invalid.
DimMask sliced_dims(const Case& test_case, int rank);

/// The sizes of the forward op's input.
Dims sliced_sizes(const Case& test_case);

/// Such as "last dim".
std::string sliced_mode(const Case& test_case);

/// Adds "length" and "last_dim".
void add_slice_traits(const Call& call, Traits& traits);

}  // namespace assay::ops
