#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fuzz/options.hpp"
#include "reports/model/fuzz_result.hpp"

namespace assay::fuzz {

/// Runs each case on each kernel, up to `repeats` times or until it fails, and hands `show` the
/// inputs and each kernel's expected, got and bound. Nothing is shrunk. Throws UsageError.
FuzzResult replay(const std::vector<Case>& cases, const JudgingOptions& options, int repeats,
                  const std::function<void(const std::string&)>& show);

}  // namespace assay::fuzz
