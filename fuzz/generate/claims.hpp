#pragma once

#include "fuzz/generate/cases.hpp"
#include "harness/draw/case_request.hpp"
#include "harness/draw/draw.hpp"

namespace assay::fuzz {

/// Now and then gives a case what only a kernel with the generator's claims can take.
void draw_claimed_uses(Draw& draw, const GeneratorConfig& generator, Scale scale, Case& test_case);

}  // namespace assay::fuzz
