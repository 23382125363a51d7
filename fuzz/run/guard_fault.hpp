#pragma once

#include <span>

#include "harness/memory/workspace.hpp"

namespace assay::fuzz {

/// After this call, a fault in one of the workspace's guard pages writes its location into
/// `explanation` before the process dies. A null workspace turns this off.
void explain_guard_faults(const Workspace* workspace, std::span<char> explanation);

}  // namespace assay::fuzz
