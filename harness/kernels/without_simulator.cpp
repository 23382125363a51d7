#include "harness/kernels/loaders.hpp"
#include "harness/kernels/simulator_kernel.hpp"
#include "harness/usage_error.hpp"

namespace assay {

bool has_simulator() { return false; }

Kernels load_simulator_kernel(std::string_view, const KernelOptions&) {
  throw UsageError("this assay was built without Boost.Context, so it has no CUDA simulator");
}

std::string describe_simulation() { return {}; }

}  // namespace assay
