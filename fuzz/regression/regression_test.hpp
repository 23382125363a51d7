#pragma once

#include <string>

#include "harness/bounds/allowances.hpp"
#include "harness/kernel/kernel.hpp"

namespace assay::fuzz {

/// What a regression test must be sure to check.
struct TestFocus {
  std::size_t output = 0;  ///< With `position`, the worst element.
  std::int64_t position = 0;
  bool allocations = false;  ///< The fault may be in an array that the kernel allocates.
};

/// A Python file that calls a user's kernel on a case and checks its results and its writes, with
/// no need of assay. Of a long output, it checks the elements around `focus`. Empty if the kernel
/// is not a user's, or if the case is too large to write out. It runs the oracle.
std::string regression_test(Kernel& kernel, const Case& test_case, const Allowances& allowances,
                            TestFocus focus);

}  // namespace assay::fuzz
