#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harness/kernel/kernel.hpp"

// LibTorch as a kernel. This header does not include LibTorch.
namespace assay {

/// LibTorch in the case's own dtype.
std::unique_ptr<Kernel> make_libtorch_kernel();

/// The same on views of device memory, for device::adapt.
std::unique_ptr<Kernel> make_libtorch_cuda_kernel();

std::string libtorch_version();

}  // namespace assay
