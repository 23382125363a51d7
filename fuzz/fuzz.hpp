#pragma once

#include "fuzz/options.hpp"
#include "reports/model/fuzz_result.hpp"

namespace assay::fuzz {

/// Searches for failures, then shrinks and groups them. It forks workers, so the calling process
/// must not have run a kernel. After SIGINT or SIGTERM it returns what it has. Throws UsageError.
FuzzResult run(const FuzzOptions& options);

}  // namespace assay::fuzz
