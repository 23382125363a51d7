#pragma once

#include <string>
#include <vector>

#include "assay/cuda_sim_types.hpp"
#include "assay/ops.hpp"

/// Runs the CUDA kernels and their launch logic on the CPU, with a fiber for each CUDA thread, and
/// checks what a GPU would let pass. It is for finding faults: its speed says nothing about a GPU.
namespace assay::cuda::sim {

/// The views point at host memory. Throws InvalidArgument as the kernels would, whether at once or
/// through the error flag, and also Fault and TooLarge.
std::vector<LaunchRecord> run(const AnyOp& op, const Options& options = {});

/// The names of all the kernels in the program, one for each template instance.
const std::vector<std::string>& kernel_variants();

}  // namespace assay::cuda::sim
