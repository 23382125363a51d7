#pragma once

#include "harness/registry.hpp"

namespace assay::bench {

/// The whole of `assay timing-worker`: answers requests until the other side goes.
void serve_timing_requests(const Registry& registry);

}  // namespace assay::bench
