#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harness/kernels/kernel.hpp"
#include "harness/memory/owned_tensor.hpp"

// All that the rest of assay asks of LibTorch. This header does not include it.
namespace assay {

/// The outputs of a valid op, computed by LibTorch in f64 where anything rounds.
std::vector<OwnedTensor> run_oracle(const AnyOp& op);

/// LibTorch in the case's own dtype.
std::unique_ptr<Kernel> make_libtorch_kernel();

/// The same on views of device memory, for device::adapt.
std::unique_ptr<Kernel> make_libtorch_cuda_kernel();

std::string libtorch_version();

}  // namespace assay
