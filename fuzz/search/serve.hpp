#pragma once

#include "fuzz/search/search_config.hpp"
#include "fuzz/search/shared_results.hpp"
#include "system/worker.hpp"

namespace assay::fuzz {

/// The main function of a fuzzing worker: loads the kernels, and answers requests until the parent
/// goes away.
void serve(const SearchConfig& config, SharedResults& shared_results, const Channel& channel);

}  // namespace assay::fuzz
