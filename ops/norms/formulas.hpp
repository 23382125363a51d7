#pragma once

#include <string>

#include "assay/ops/norm.hpp"

namespace assay::ops::norms {

/// The formulas from which ops/intervals derives the bounds. Their inputs are the op's tensors, in
/// the order of its struct.
std::string trace_of(const Norm& op);
std::string trace_of(const NormBackward& op);

}  // namespace assay::ops::norms
