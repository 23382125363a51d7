#pragma once

#include <string>
#include <vector>

#include "harness/op/op_set.hpp"
#include "reports/model/fuzz_result.hpp"

// A corpus is a folder of *.case files, each with comments and one or more case strings.
namespace assay::fuzz {

/// Creates the folder if need be. Throws UsageError, naming file and line, on a bad case.
std::vector<Case> load_corpus(const std::string& folder, const OpSet& ops);

/// Adds the failure's shrunk case under a name made from its text, unless that file exists. Returns
/// what went wrong, or nothing.
std::optional<std::string> save_to_corpus(const std::string& folder, const Failure& failure);

}  // namespace assay::fuzz
