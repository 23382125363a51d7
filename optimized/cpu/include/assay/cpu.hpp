#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "assay/ops.hpp"

/// The tuned CPU kernels. They use the calling thread's OpenMP thread count, and on one target give
/// the same bits for any count. 16-bit floats accumulate in f32. Bad input throws InvalidArgument.
namespace assay::cpu {

#define ASSAY_DECLARE(Op) void run(const Op& op);
ASSAY_FOR_EACH_OP(ASSAY_DECLARE)
#undef ASSAY_DECLARE

/// The instruction sets that this build has and this machine runs, best first, such as "avx2".
std::vector<std::string> targets();

/// Makes every later call in the process use the target `name`, or the best one if it is empty.
/// Throws InvalidArgument if it is not among targets().
void use_target(std::string_view name);

}  // namespace assay::cpu
