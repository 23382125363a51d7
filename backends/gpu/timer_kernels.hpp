#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstdint>

// The kernels that ColdTimer puts around a timed call. Each function gives its launch's status.
namespace assay::device {

/// Reads every byte and writes none. `data` and `bytes` are multiples of 16, and no byte is 0.
cudaError_t launch_read(void* data, std::int64_t bytes, int processors, cudaStream_t stream);

/// In pinned host memory, which the device sees too. Holds are numbered from 1.
struct HoldFlags {
  volatile std::uint64_t released = 0;  ///< The host has released this hold and all before it.
  volatile std::uint64_t expired = 0;   ///< The last hold that ran into its limit.
};

/// Blocks the stream until the host releases hold `number`, or for `limit` at most.
cudaError_t launch_hold(HoldFlags* flags, std::uint64_t number, std::chrono::nanoseconds limit,
                        cudaStream_t stream);

cudaError_t launch_empty(cudaStream_t stream);

}  // namespace assay::device
