#pragma once

#include "harness/registry.hpp"

namespace assay::bench {

/// Adds the ops of `--define` to the registry.
using Definer = std::function<void(KernelOptions&)>;

/// The main function of `assay timing-worker`: answers requests until the channel closes.
void serve_timing_requests(const Registry& registry, const Definer& define);

}  // namespace assay::bench
