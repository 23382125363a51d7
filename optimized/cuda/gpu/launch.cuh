#pragma once

#include "gpu/queue.hpp"

namespace assay::cuda::gpu {

/// As a grid constant, the arguments can be indexed at run time without a copy in local memory.
/// The threads and the shared memory are part of the name, since the compiler reports neither.
template <class Kernel, int kThreads, std::size_t kSharedBytes>
__global__ __launch_bounds__(kThreads, Kernel::kResidentBlocks) void entry(
    const __grid_constant__ Kernel kernel) {
  kernel();
}

template <class Kernel>
void Queue::launch(const Kernel& kernel, std::int64_t blocks) {
  start(reinterpret_cast<const void*>(entry<Kernel, Kernel::kThreads, Kernel::kSharedBytes>),
        &kernel, blocks, Kernel::kThreads, Kernel::kSharedBytes);
}

}  // namespace assay::cuda::gpu
