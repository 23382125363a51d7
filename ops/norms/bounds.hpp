#pragma once

#include "assay/ops/norm.hpp"
#include "harness/verdict/expectation.hpp"

namespace assay::ops::norms {

/// The values in long double, and the bounds for assay's own kernels, whose sums are blocked and
/// taken around a pivot near the row's mean.
Expectation expect_near_pivot(const Norm& op, Allowances allowances);
Expectation expect_near_pivot(const NormBackward& op, Allowances allowances);

}  // namespace assay::ops::norms
