#pragma once

#include "fuzz/search/ledger.hpp"
#include "fuzz/search/plan.hpp"
#include "harness/worker/worker.hpp"

namespace assay::fuzz {

/// The main function of a fuzzing worker: loads the kernels, and answers requests until the parent
/// goes away.
void serve(const Plan& plan, Ledger& ledger, const Channel& channel);

}  // namespace assay::fuzz
