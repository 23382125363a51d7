#pragma once

#include "fuzz/search/search_config.hpp"

namespace assay::fuzz {

/// Loads the plan's kernels in a worker, and returns what they claim. Throws UsageError.
std::vector<KernelClaims> discover_kernels(const SearchConfig& config);

}  // namespace assay::fuzz
