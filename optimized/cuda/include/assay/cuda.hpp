#pragma once

#include "assay/cuda_context.hpp"
#include "assay/ops.hpp"

/// The CUDA kernels. Views point at memory of the current device, and spans at host memory, which
/// may go away when `run` returns. A call only queues work: it never waits for the device.
///
/// Bad shapes, dtypes and options throw InvalidArgument at once. Bad indices and offsets are found
/// on the device, and raise an ErrorFlag. On one device, results have the same bits on every run.
namespace assay::cuda {

#define ASSAY_DECLARE(Op) void run(const Op& op, const Context& context);
ASSAY_FOR_EACH_OP(ASSAY_DECLARE)
#undef ASSAY_DECLARE

}  // namespace assay::cuda
