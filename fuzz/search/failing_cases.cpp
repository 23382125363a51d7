#include "fuzz/search/failing_cases.hpp"

#include <algorithm>

namespace assay::fuzz {

void FailingCases::add(int kernel, const Case& test_case, const Outcome& outcome) {
  FailingCase& suspect = cases_[{kernel, test_case.op, outcome.finding.kind, test_case.dtype(),
                                test_case.op->mode(test_case), outcome.validity}];
  if (suspect.occurrences++ == 0 || count_elements(test_case) < count_elements(suspect.test_case)) {
    suspect = {kernel, test_case, outcome, suspect.occurrences};
  }
}

std::vector<FailingCase> FailingCases::list() const {
  std::vector<FailingCase> all;
  all.reserve(cases_.size());
  for (const auto& [key, suspect] : cases_) all.push_back(suspect);
  std::ranges::stable_sort(all, {},
                           [](const FailingCase& suspect) { return count_elements(suspect.test_case); });
  return all;
}

}  // namespace assay::fuzz
