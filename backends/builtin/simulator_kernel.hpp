#pragma once

#include <string>

// The CUDA kernels on the simulator. They are judged like any other, and never timed.
namespace assay {

/// Whether this build includes the simulator.
bool has_simulator();

/// A note for the report: that no real GPU was used, and which kernel variants were launched.
std::string describe_simulation();

}  // namespace assay
