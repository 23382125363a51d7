#include "fuzz/run/known_entries.hpp"

#include <algorithm>

#include "harness/known/traits.hpp"

namespace assay::fuzz {

KnownEntries covering_entries(const KnownFailures& known, const Kernel& kernel, const Call& call) {
  KnownEntries covering;
  std::optional<Traits> traits;
  std::array<bool, kFailureKindNames.size()> has_entry{};
  for (std::uint32_t i = 0; i < known.size(); ++i) {
    // A failure matches the first entry with its kind, so there is always room for those.
    const auto is_new = [&](FailureKind kind) { return !has_entry.at(static_cast<int>(kind)); };
    if (covering.count + has_entry.size() >= covering.entries.size() &&
        std::ranges::none_of(known[i].kinds, is_new)) {
      continue;
    }
    if (!known[i].concerns(kernel.spec(), *call.test_case)) continue;
    if (!traits) traits = traits_of(call);
    if (!known[i].conditions_hold(*traits)) continue;
    covering.entries.at(covering.count++) = i;
    for (const FailureKind kind : known[i].kinds) has_entry.at(static_cast<int>(kind)) = true;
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
