#pragma once

#include "fuzz/options.hpp"
#include "fuzz/search/search_config.hpp"

// Both throw UsageError.
namespace assay::fuzz {

/// A SearchConfig with kernels and rules, and no cases yet.
SearchConfig configure_judging(const JudgingOptions& options);

SearchConfig configure_fuzzing(const FuzzOptions& options);

}  // namespace assay::fuzz
