#pragma once

#include <string>

#include "harness/verdict/judge.hpp"

// What `assay replay` shows of a case's values.
namespace assay::fuzz {

/// Each input with its first elements.
std::string list_inputs(const Call& call);

/// Expected, got and bound for the first elements of each result, or for those around the worst.
std::string tabulate(const Call& call, const Expectation& expectation,
                     const std::vector<TensorView>& results, const Verdict& verdict);

}  // namespace assay::fuzz
