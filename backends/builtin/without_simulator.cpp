#include "backends/builtin/simulator_kernel.hpp"
#include "backends/loaders.hpp"
#include "system/usage_error.hpp"

namespace assay {

bool has_simulator() { return false; }

Kernels load_simulator_kernel(const LoadRequest&) {
  throw UsageError("this assay was built without Boost.Context, so it has no CUDA simulator");
}

std::string describe_simulation() { return {}; }

}  // namespace assay
