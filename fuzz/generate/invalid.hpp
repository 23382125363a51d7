#pragma once

#include "harness/case/case.hpp"
#include "harness/draw/draw.hpp"

namespace assay::fuzz {

/// Whether the main outputs have elements. If not, a kernel may return before it checks its input,
/// so such a case is never used as an invalid one.
bool has_work(const Case& test_case);

/// Breaks one index, offset, shape, dtype or option of a valid case, or makes the case disputed.
/// Returns false if the change left the case valid. The case must then be discarded.
bool break_one_thing(Draw& draw, Case& test_case);

}  // namespace assay::fuzz
