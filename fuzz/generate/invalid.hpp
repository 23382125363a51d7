#pragma once

#include "fuzz/generate/draw.hpp"
#include "harness/case/case.hpp"

namespace assay::fuzz {

/// Breaks one index, offset, shape, dtype or option of a valid case, or makes it one on which back
/// ends disagree. False, leaving the case spoilt, if the change that was drawn broke nothing.
bool break_one_thing(Draw& draw, Case& spec);

}  // namespace assay::fuzz
