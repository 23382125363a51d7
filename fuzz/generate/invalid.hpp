#pragma once

#include "harness/draw/draw.hpp"
#include "harness/case/case.hpp"

namespace assay::fuzz {

/// Whether the main outputs have elements. Without any, a kernel may return before it looks at its
/// input, so such a case is never held against it as invalid.
bool has_work(const Case& test_case);

/// Breaks one index, offset, shape, dtype or option of a valid case, or makes it one on which back
/// ends disagree. False, leaving the case spoilt, if the change that was drawn broke nothing.
bool break_one_thing(Draw& draw, Case& test_case);

}  // namespace assay::fuzz
