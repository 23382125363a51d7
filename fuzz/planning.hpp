#pragma once

#include "fuzz/options.hpp"
#include "fuzz/search/plan.hpp"

// Both throw UsageError.
namespace assay::fuzz {

/// A plan with kernels and rules, and no cases yet.
Plan plan_judging(const JudgingOptions& options);

Plan plan_fuzzing(const FuzzOptions& options);

}  // namespace assay::fuzz
