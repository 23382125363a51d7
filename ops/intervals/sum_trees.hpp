#pragma once

#include "ops/intervals/trace.hpp"

namespace assay::intervals {

/// Finds additions that continue a sum, such as a + b + c or a product plus a bias, since a kernel
/// may add all of their terms in any order. Sets `terms_in_all` and `is_partial_sum`.
void find_sum_trees(Trace& trace);

/// Sets each instruction's `scaling`. With `exp_scales`, the argument of an exp counts as scaled,
/// since a kernel may turn exp(a - b) into exp2(a c - b c).
void find_scalings(Trace& trace, bool exp_scales);

}  // namespace assay::intervals
