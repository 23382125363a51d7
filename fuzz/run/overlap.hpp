#pragma once

#include "harness/kernel/kernel.hpp"
#include "harness/memory/workspace.hpp"

namespace assay::fuzz {

/// Runs `prepared`, whose operands are in `workspace`, while another thread repeats a call on other
/// values in `spare`. Calls need not overlap at the first try, so it tries a few times, and stops
/// at results that differ from those of a call alone.
void run_overlapped(Kernel& kernel, const PreparedCall& prepared, Workspace& workspace,
                    Workspace& spare);

}  // namespace assay::fuzz
