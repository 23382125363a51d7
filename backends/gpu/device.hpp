#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "harness/kernel/backend_set.hpp"

// All that the rest of assay asks of a real GPU. This header needs no CUDA toolkit.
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

// The rest initialises CUDA, so call it in a worker. Without a GPU it throws UsageError.

Kernels load_own_kernel(const LoadRequest&);
Kernels load_libtorch_kernel(const LoadRequest& request);

/// The cudaStream_t on which assay's kernels and plug-ins queue their work.
void* stream();

/// Makes an ordinary kernel of one that takes views of device memory, and whose `run` only queues
/// work on `stream`. Its `results` are asked for once that work is done, and each is one of its
/// output views or lies in host memory.
std::unique_ptr<Kernel> adapt(std::unique_ptr<Kernel> queuing, void* stream);

/// The best rate, in GB/s read plus written, of a device copy that moves `bytes` in all and is
/// timed as kernels are.
double measure_copy(std::int64_t bytes);

}  // namespace assay::device
