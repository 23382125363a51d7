#include "fuzz/search/suspects.hpp"

#include <algorithm>

namespace assay::fuzz {

void Suspects::add(int kernel, const Case& spec, const Outcome& outcome) {
  Suspect& suspect = suspects_[{kernel, spec.op, outcome.finding.kind, spec.dtype(),
                                spec.op->mode(spec), outcome.validity}];
  if (suspect.occurrences++ == 0 || count_elements(spec) < count_elements(suspect.spec)) {
    suspect = {kernel, spec, outcome, suspect.occurrences};
  }
}

std::vector<Suspect> Suspects::list() const {
  std::vector<Suspect> all;
  all.reserve(suspects_.size());
  for (const auto& [key, suspect] : suspects_) all.push_back(suspect);
  std::ranges::stable_sort(all, {},
                           [](const Suspect& suspect) { return count_elements(suspect.spec); });
  return all;
}

}  // namespace assay::fuzz
