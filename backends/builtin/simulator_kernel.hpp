#pragma once

#include <string>

// The CUDA kernels on the simulator. They are judged like any other, and never timed.
namespace assay {

/// Whether this build has it.
bool has_simulator();

/// For a report: that it is no GPU, and which kernel variants all workers together have launched.
std::string describe_simulation();

}  // namespace assay
