#pragma once

#include "harness/op/workload.hpp"
#include "ops/declared/declared_op.hpp"

namespace assay::ops::declared {

/// A row in each dtype for each entry of `bench=`, or for one of moderate size if there is none.
/// Throws UsageError if an entry does not fit the signature.
WorkloadGroup workloads_of(const DeclaredOp& op, const nlohmann::json& entries);

}  // namespace assay::ops::declared
