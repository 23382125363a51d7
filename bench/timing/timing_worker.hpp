#pragma once

namespace assay::bench {

/// The whole of `assay timing-worker`: answers requests until the other side goes.
void serve_timing_requests();

}  // namespace assay::bench
