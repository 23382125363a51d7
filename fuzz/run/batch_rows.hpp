#pragma once

#include "harness/kernel/kernel.hpp"
#include "harness/limits/case_filter.hpp"
#include "harness/memory/workspace.hpp"
#include "reports/model/finding.hpp"

namespace assay::fuzz {

struct RowCheck {
  bool has_compared = false;
  std::optional<Finding> finding;
};

/// Runs `kernel` on parts of the batch of a valid call, in `spare`, and compares the bits of its
/// first result with `whole`, which it gave for the whole batch.
RowCheck compare_rows_alone(Kernel& kernel, const Call& call, const TensorView& whole,
                            const Where& where, Workspace& spare);

}  // namespace assay::fuzz
