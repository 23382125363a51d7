#pragma once

#include "harness/kernel/kernel_options.hpp"
#include "harness/op/op_set.hpp"

namespace assay::ops::declared {

/// Imports each file of `options.definitions`, and adds its ops and their gradients to `ops`.
/// It fills in `options.descriptions`, unless they are given. Returns what the report should say
/// about them. Throws UsageError.
std::vector<std::string> define_ops(KernelOptions& options, OpSet& ops);

}  // namespace assay::ops::declared
