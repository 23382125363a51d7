#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "harness/kernel/backend_set.hpp"

// The interface to a real GPU for the rest of assay. This header needs no CUDA toolkit.
namespace assay::device {

struct Description {
  std::string cuda;  ///< The toolkit's version, or empty in a build without CUDA.
  std::string gpu;   ///< Empty if there is none.
  bool runs_own_kernels = false;
};

/// Asks a short-lived worker, once, because CUDA is unusable in the forks of a process that has
/// initialised it.
const Description& describe();

/// Whether this build has `libtorch:cuda`.
bool has_libtorch_kernel();

// The functions below initialise CUDA, so call them in a worker. Without a GPU: UsageError.

Kernels load_own_kernel(const LoadRequest&);
Kernels load_libtorch_kernel(const LoadRequest& request);

/// The cudaStream_t on which assay's kernels and plug-ins queue their work.
void* stream();

/// Wraps a device kernel so that it can be called on host memory. The device kernel takes views of
/// device memory, and its `run` only queues work on `stream`. Its `results` are read once that work
/// is done, and each must be one of its output views or lie in host memory.
std::unique_ptr<Kernel> adapt(std::unique_ptr<Kernel> queuing, void* stream);

/// The best rate, in GB/s read plus written, of a device copy that moves `bytes` in all and is
/// timed as kernels are.
double measure_copy(std::int64_t bytes);

/// The seconds of a kernel that does nothing, timed in the same way.
double measure_launch();

}  // namespace assay::device
