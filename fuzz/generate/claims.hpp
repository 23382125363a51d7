#pragma once

#include "harness/draw/case_request.hpp"
#include "harness/draw/draw.hpp"
#include "harness/kernel/support.hpp"

namespace assay::fuzz {

/// Now and then gives a case what only a kernel with the claims of `support` can take.
void draw_claimed_uses(Draw& draw, const Support& support, Scale scale, Case& test_case);

}  // namespace assay::fuzz
