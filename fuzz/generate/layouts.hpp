#pragma once

#include "harness/case/case.hpp"
#include "harness/draw/draw.hpp"

namespace assay::fuzz {

/// Gives each operand, indices and outputs too, strides and a byte offset of its own.
void draw_layouts(Draw& draw, Case& test_case);

/// Gives each operand a byte offset of its own.
void draw_byte_offsets(Draw& draw, Case& test_case);

/// Widens a stride of one operand, or of all, until its last elements lie past 2^31 or 2^32. That
/// costs address space and no memory. False if no operand has a dim to widen.
bool stretch_spans(Draw& draw, Case& test_case);

}  // namespace assay::fuzz
