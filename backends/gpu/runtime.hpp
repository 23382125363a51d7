#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

namespace assay::device {

/// Throws FatalFault unless `status`, which `call` returned, is a success.
void check(cudaError_t status, std::string_view call);

/// Waits for all work on all streams, and throws FatalFault if any of it has failed.
void wait_for_device();

/// The first visible GPU.
struct Gpu {
  cudaDeviceProp properties;
  /// Synchronises with the default stream, so work that a plug-in queues there is timed too.
  cudaStream_t stream;
};

/// Creates the context on the first call. Throws UsageError if that cannot be done.
const Gpu& open_gpu();

/// assay's kernels are built for sm_80 and later.
inline bool runs_own_kernels(const cudaDeviceProp& properties) { return properties.major >= 8; }

}  // namespace assay::device
