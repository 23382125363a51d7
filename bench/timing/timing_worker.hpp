#pragma once

#include "harness/registry.hpp"

namespace assay::bench {

/// The main function of `assay timing-worker`: answers requests until the channel closes.
void serve_timing_requests(const Registry& registry);

}  // namespace assay::bench
