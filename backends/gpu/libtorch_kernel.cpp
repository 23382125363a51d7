#include "backends/gpu/device.hpp"
#include "backends/libtorch/libtorch.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay::device {

bool has_libtorch_kernel() { return ASSAY_LIBTORCH_HAS_CUDA; }

Kernels load_libtorch_kernel(const LoadRequest& request) {
  const std::string_view device = request.target;
  if (device != "cuda") throw UsageError(unknown_name_message("LibTorch device", device, {"cuda"}));
  if (!has_libtorch_kernel()) {
    throw UsageError(
        "this assay was built against a LibTorch without CUDA. scripts/check-gpu builds it against "
        "an installed CUDA PyTorch.");
  }
  // Called only to throw a clear error if there is no GPU.
  stream();
  // LibTorch works on the default stream.
  return single_kernel(adapt(make_libtorch_cuda_kernel(), nullptr));
}

}  // namespace assay::device
