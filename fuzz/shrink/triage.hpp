#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fuzz/shrink/investigate.hpp"
#include "reports/model/fuzz_result.hpp"

namespace assay::fuzz {

/// Shrinks the suspects within `deadline`, and groups those that turn out to be the same fault.
/// `on_step` hears how many are left. `program` starts the replay lines.
std::vector<Failure> triage(const SearchConfig& config, const std::vector<FailingCase>& failing_cases,
                            Clock::time_point deadline, const std::string& program,
                            const std::function<void(std::size_t left)>& on_step);

/// One diagnosed suspect as a report shows it.
Failure describe_failure(const SearchConfig& config, const FailingCase& suspect, const Diagnosis& diagnosis,
                         const std::string& program);

}  // namespace assay::fuzz
