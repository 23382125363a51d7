#pragma once

#include "fuzz/search/search_config.hpp"

namespace assay::fuzz {

/// Loads the kernels of `config` in a worker, and returns what they support. Throws UsageError.
std::vector<KernelClaims> discover_kernels(const SearchConfig& config);

}  // namespace assay::fuzz
