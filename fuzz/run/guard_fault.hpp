#pragma once

#include <span>

#include "harness/memory/workspace.hpp"

namespace assay::fuzz {

/// From now on, a fault in one of the workspace's guard pages writes its place into `explanation`
/// before the process dies. A null workspace ends that.
void explain_guard_faults(const Workspace* workspace, std::span<char> explanation);

}  // namespace assay::fuzz
