#pragma once

#include "harness/registry.hpp"

namespace assay::cli {

/// The ops and back ends of this run.
Registry& registry();

}  // namespace assay::cli
