#pragma once

#include "fuzz/run/outcome.hpp"
#include "harness/kernel/kernel.hpp"
#include "harness/known/known_failures.hpp"

// A failure is matched with the known ones in two steps, because a crash leaves no call to look at.
namespace assay::fuzz {

/// Before the kernel runs: the entries whose conditions the call meets.
KnownEntries covering_entries(const KnownFailures& known, const Kernel& kernel, const Call& call);

/// Marks a failure as known if one of the entries that cover its case has its kind.
void match_known(const KnownFailures& known, Outcome& outcome);

}  // namespace assay::fuzz
