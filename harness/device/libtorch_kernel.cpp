#include "harness/device/device.hpp"
#include "harness/libtorch/libtorch.hpp"
#include "harness/suggestions.hpp"
#include "harness/usage_error.hpp"

namespace assay::device {

bool has_libtorch_kernel() { return ASSAY_LIBTORCH_HAS_CUDA; }

Kernels load_libtorch_kernel(std::string_view device, const KernelOptions&) {
  if (device != "cuda") throw UsageError(unknown_name_message("LibTorch device", device, {"cuda"}));
  if (!has_libtorch_kernel()) {
    throw UsageError(
        "this assay was built against a LibTorch without CUDA. scripts/check-gpu builds it against "
        "an installed CUDA PyTorch.");
  }
  // For its clear message where there is no GPU.
  stream();
  Kernels kernels;
  // LibTorch works on the default stream.
  kernels.push_back(adapt(make_libtorch_cuda_kernel(), nullptr));
  return kernels;
}

}  // namespace assay::device
