#pragma once

#include "assay/ops.hpp"

/// One plain loop per op, on one thread, in long double. Bad input throws InvalidArgument.
namespace assay::reference {

#define ASSAY_DECLARE(Op) void run(const Op& op);
ASSAY_FOR_EACH_OP(ASSAY_DECLARE)
#undef ASSAY_DECLARE

}  // namespace assay::reference
