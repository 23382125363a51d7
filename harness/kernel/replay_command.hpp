#pragma once

#include <string>
#include <string_view>

#include "harness/bounds/allowances.hpp"
#include "harness/kernel/backend_set.hpp"

namespace assay {

/// The shell command that runs a case again, on a kernel that is loaded and judged as it was.
/// An empty `spec` leaves the choice of kernels open.
std::string replay_command(std::string_view program, std::string_view case_text,
                           std::string_view spec, const KernelOptions& options,
                           const Allowances& allowances, const BackendSet& backends);

}  // namespace assay
