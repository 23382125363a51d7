#pragma once

#include "harness/verdict/judge.hpp"

// A case of 2^31 elements is too large for the oracle, which needs about 40 bytes per element.
namespace assay::fuzz {

bool needs_pieces(const Case& test_case);

/// Judges the first, the last and two inner pieces along an independent axis, or the whole if the
/// case has none. The rest of the outputs is only searched for unwritten elements, and counts as
/// unproven.
Verdict judge_in_pieces(const Call& call, const Kernel& kernel,
                        const std::vector<TensorView>& results, const Allowances& allowances);

}  // namespace assay::fuzz
