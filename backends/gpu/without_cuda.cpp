// Replaces the rest of this folder in a build without a CUDA toolkit.

#include "backends/gpu/device.hpp"
#include "system/usage_error.hpp"

namespace assay::device {
namespace {

[[noreturn]] void refuse() {
  throw UsageError(
      "this assay was built without CUDA. Build it with ./assay, which installs the toolkit.");
}

}  // namespace

const Description& describe() {
  static const Description nothing;
  return nothing;
}

bool has_libtorch_kernel() { return false; }

Kernels load_own_kernel(const LoadRequest&) { refuse(); }
Kernels load_libtorch_kernel(const LoadRequest&) { refuse(); }
void* stream() { refuse(); }
// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps the kernel.
std::unique_ptr<Kernel> adapt(std::unique_ptr<Kernel>, void*) { refuse(); }
double measure_copy(std::int64_t) { refuse(); }
double measure_launch() { refuse(); }

}  // namespace assay::device
