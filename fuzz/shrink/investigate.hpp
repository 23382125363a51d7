#pragma once

#include <string>
#include <vector>

#include "fuzz/search/failing_cases.hpp"
#include "fuzz/search/supervisor.hpp"

namespace assay::fuzz {

/// The result of investigating one failing case.
struct Diagnosis {
  Case test_case;
  Outcome outcome;
  std::vector<std::string> needs;
  std::string identity;  ///< Equal for failures of one kernel, op and kind that are the same fault.
  bool flaky = false;
  bool complete = false;  ///< It was repeated and shrunk before the time ran out.
  std::string test;       ///< A regression test, if there is one.
  std::vector<NeededTrait> traits;
};

/// Repeats a failure in a fresh worker, shrinks it, and finds which of its features it needs.
Diagnosis investigate(const FailingCase& failing, Supervisor& supervisor,
                      Clock::time_point deadline);

}  // namespace assay::fuzz
