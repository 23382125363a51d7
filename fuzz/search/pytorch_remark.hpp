#pragma once

#include "fuzz/search/search_config.hpp"

namespace assay::fuzz {

/// Text to add to a user's wrong value on a shipped op, if PyTorch's own kernel fails the case too.
/// It runs that kernel, so call it in a worker.
std::string remark_on_pytorch(const SearchConfig& config, const Kernel& kernel,
                              const Case& test_case, const Finding& finding);

}  // namespace assay::fuzz
