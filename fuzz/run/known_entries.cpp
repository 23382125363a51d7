#include "fuzz/run/known_entries.hpp"

#include <algorithm>

#include "harness/known/traits.hpp"

namespace assay::fuzz {

KnownEntries covering_entries(const KnownFailures& known, const Kernel& kernel, const Call& call) {
  KnownEntries covering;
  std::optional<Traits> traits;
  for (std::uint32_t i = 0; i < known.size() && covering.count < covering.entries.size(); ++i) {
    if (!known[i].concerns(kernel.spec(), *call.test_case)) continue;
    if (!traits) traits = traits_of(call);
    if (known[i].conditions_hold(*traits)) covering.entries.at(covering.count++) = i;
  }
  return covering;
}

void match_known(const KnownFailures& known, Outcome& outcome) {
  const KnownEntries& covering = outcome.summary.covering;
  const auto* const match = std::ranges::find_if(covering, [&](std::uint32_t entry) {
    return known.at(entry).has_kind(outcome.finding.kind);
  });
  if (match != covering.end()) outcome.summary.known = static_cast<int>(*match);
}

}  // namespace assay::fuzz
