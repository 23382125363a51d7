#pragma once

#include "base/backend.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// As Queue::output, for an operand whose first values kernels may read.
#ifdef __CUDACC__
inline char* in_place(Queue& queue, const OutputView& view) { return queue.output(view); }
#else
char* in_place(Queue& queue, const OutputView& view);
#endif

}  // namespace assay::cuda::ASSAY_BACKEND
