#pragma once

#include <string>
#include <string_view>

#include "fuzz/run/activity.hpp"

namespace assay::fuzz {

/// Called in a worker. When a signal ends it while a kernel runs in it, the stack is first written
/// into `activity`.
void record_fatal_stacks(Activity& activity);

/// A recorded stack as lines for a reader, innermost first. They have source lines if the code has
/// debug information and addr2line is installed.
std::string describe_stack(const std::string& recorded);

}  // namespace assay::fuzz
