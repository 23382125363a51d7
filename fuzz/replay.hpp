#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fuzz/options.hpp"
#include "reports/model/fuzz_result.hpp"

namespace assay::fuzz {

struct ReplayOptions {
  int repeats = 1;  ///< A case runs until it fails, but at most this often.
  bool under_gdb = false;
  std::function<void(const std::string&)> show;  ///< Gets the inputs and each kernel's results.
  std::function<void(std::string_view)> show_kernel_output;
};

/// Runs each case on each kernel that has its op. Throws UsageError.
FuzzResult replay(const std::vector<Case>& cases, const JudgingOptions& options,
                  const ReplayOptions& replaying);

}  // namespace assay::fuzz
