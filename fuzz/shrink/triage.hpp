#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fuzz/shrink/investigate.hpp"
#include "reports/model/fuzz_result.hpp"

namespace assay::fuzz {

/// Shrinks the failing cases before `deadline`, and groups those that are the same fault. `on_step`
/// is called with the number that are left. `program` starts the replay commands.
std::vector<Failure> triage(const SearchConfig& config,
                            const std::vector<FailingCase>& failing_cases,
                            Clock::time_point deadline, const std::string& program,
                            const std::function<void(std::size_t left)>& on_step);

/// One diagnosed failing case in the form that reports use.
Failure describe_failure(const SearchConfig& config, const FailingCase& failing,
                         const Diagnosis& diagnosis, const std::string& program);

}  // namespace assay::fuzz
