#pragma once

#include "assay/ops.hpp"

// Each of these queues the kernels of a validated op. They are compiled once for the GPU and once
// for the simulator, into the namespace that ASSAY_BACKEND names.
namespace assay::cuda::ASSAY_BACKEND {

class Queue;

#define ASSAY_DECLARE(Op) void enqueue(const Op& op, Queue& queue);
ASSAY_FOR_EACH_OP(ASSAY_DECLARE)
#undef ASSAY_DECLARE

}  // namespace assay::cuda::ASSAY_BACKEND
