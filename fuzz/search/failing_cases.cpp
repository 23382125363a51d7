#include "fuzz/search/failing_cases.hpp"
#include "harness/op/problem.hpp"

#include <algorithm>

namespace assay::fuzz {

void FailingCases::add(int kernel, const Case& test_case, const Outcome& outcome,
                       const std::function<History()>& history) {
  FailingCase& failing =
      cases_[{kernel, test_case.op, outcome.finding.kind, test_case.dtype(),
              test_case.op->mode(test_case), outcome.validity, has_own_sizes(test_case)}];
  if (failing.occurrences++ == 0 || count_elements(test_case) < count_elements(failing.test_case)) {
    failing = {
        kernel, test_case, outcome, failing.occurrences, history(), std::move(failing.traits)};
  }
  failing.traits.add(test_case, outcome);
}

std::vector<FailingCase> FailingCases::list() const {
  std::vector<FailingCase> all;
  all.reserve(cases_.size());
  for (const auto& [key, failing] : cases_) all.push_back(failing);
  std::ranges::stable_sort(
      all, {}, [](const FailingCase& failing) { return count_elements(failing.test_case); });
  return all;
}

}  // namespace assay::fuzz
