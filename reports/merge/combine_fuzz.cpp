#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <tuple>

#include "reports/grouping.hpp"
#include "reports/merge/combine.hpp"
#include "reports/text/phrases.hpp"
#include "reports/totals.hpp"

namespace assay::reports {
namespace {

/// Appends each of `parts` to `items`, or calls `fold` with the item that has the same key.
template <class Item, class KeyOf, class Fold>
void fold_in(std::vector<Item>& items, const std::vector<Item>& parts, KeyOf key_of, Fold fold) {
  std::map<std::string, std::size_t> positions;
  for (std::size_t i = 0; i < items.size(); ++i) positions.emplace(key_of(items[i]), i);
  for (const Item& part : parts) {
    if (const auto match = positions.find(key_of(part)); match != positions.end()) {
      fold(items[match->second], part);
    } else {
      items.push_back(part);
    }
  }
}

std::string key(const std::vector<std::string>& fields) { return joined(fields, "\n"); }

std::string fault_key(const Failure& failure) {
  return key(
      {failure.kernel, failure.op, std::string(name_of(failure.finding.kind)), key(failure.needs)});
}

/// Keeps the better example: one that always fails, and then the shorter.
void fold_failure(Failure& total, Failure part) {
  const auto rank = [](const Failure& f) { return std::pair(f.flaky, f.shrunk_case.size()); };
  if (rank(part) < rank(total)) std::swap(total, part);
  total.occurrences += part.occurrences;
  for (const std::string& dtype : part.dtypes) add_if_absent(total.dtypes, dtype);
  for (const std::string& kind : part.kinds) add_if_absent(total.kinds, kind);
  std::erase_if(total.when,
                [&](const std::string& test) { return std::ranges::count(part.when, test) == 0; });
}

void fold_known(KnownFailureUse& total, const KnownFailureUse& part) {
  total.tried += part.tried;
  total.matched += part.matched;
  total.stale = (total.stale || part.stale) && total.matched == 0;
}

struct Shard {
  int index = 0;  ///< From 1.
  int count = 0;
  FuzzScope scope;
};

Shard shard_of(const FuzzScope& scope) {
  Shard shard{.scope = scope};
  const char* end = scope.shard.data() + scope.shard.size();
  const char* slash = std::from_chars(scope.shard.data(), end, shard.index).ptr;
  if (slash != end) std::from_chars(slash + 1, end, shard.count);
  return shard;
}

/// The absent indices as ranges, such as "2, 5-7", so that a huge count costs nothing.
std::string gaps_in(const std::vector<Shard>& shards) {
  std::set<std::int64_t> bounds{0, std::int64_t{shards.front().count} + 1};
  for (const Shard& shard : shards) bounds.insert(shard.index);
  std::vector<std::string> gaps;
  for (auto below = bounds.begin(), above = std::next(below); above != bounds.end();
       below = above++) {
    const std::int64_t first = *below + 1;
    const std::int64_t last = *above - 1;
    if (first > last) continue;
    gaps.push_back(std::to_string(first) + (first < last ? "-" + std::to_string(last) : ""));
  }
  return joined(gaps);
}

}  // namespace

FuzzScope scope_of(const FuzzResult& fuzz) {
  std::set<std::string> names;
  for (const KernelTally& tally : fuzz.tallies) names.insert({tally.kernel, tally.op});
  for (const CoverageCell& cell : fuzz.coverage) names.insert(cell.dtype);
  return {fuzz.seed, fuzz.shard, fuzz.tier, fuzz.invalid,
          joined({names.begin(), names.end()}, " ")};
}

void add_fuzz(FuzzResult& total, const FuzzResult& part) {
  if (std::tie(total.seed, total.tier, total.strict, total.invalid) !=
      std::tie(part.seed, part.tier, part.strict, part.invalid)) {
    add_if_absent(total.notes, {"the merged runs differ in seed or options; these are of one."});
  }
  total.shard.clear();
  total.min_judged = std::max(total.min_judged, part.min_judged);
  total.cases += part.cases;
  total.seconds += part.seconds;
  for (const std::string& allowed : part.allowed) add_if_absent(total.allowed, allowed);
  for (const std::string& note : part.notes) add_if_absent(total.notes, note);

  fold_in(total.failures, part.failures, fault_key, fold_failure);
  fold_in(
      total.tallies, part.tallies, [](const KernelTally& t) { return key({t.kernel, t.op}); },
      add_tally);
  fold_in(
      total.known, part.known,
      [](const KnownFailureUse& k) { return key({k.source, k.kernel, k.summary}); }, fold_known);
  fold_in(
      total.coverage, part.coverage,
      [](const CoverageCell& c) {
        return key({c.op, c.dtype, c.mode, c.layout, c.alignment, c.size});
      },
      [](CoverageCell& cell, const CoverageCell& more) { cell.cases += more.cases; });
}

void add_repeated_fuzz(FuzzResult& total, const FuzzResult& part) {
  fold_in(total.failures, part.failures, fault_key, [](Failure&, const Failure&) {});
}

std::vector<std::string> missing_shards(const std::vector<FuzzScope>& scopes) {
  std::vector<Shard> shards;
  for (const FuzzScope& scope : scopes) {
    if (const Shard shard = shard_of(scope); shard.count > 0) shards.push_back(shard);
  }
  const auto split_of = [](const Shard& shard) {
    return "of " + std::to_string(shard.count) + " (" + shard.scope.tier + " tier" +
           (shard.scope.invalid ? ", invalid input" : "");
  };

  std::vector<std::string> problems;
  for (const auto& [split, members] : group_by(shards, split_of)) {
    // Shards that were given no --seed each drew their own. So only when an index comes twice are
    // there several runs, which their seeds then tell apart.
    const bool several_runs = distinct(members, &Shard::index).size() < members.size();
    const auto run_of = [&](const Shard& shard) {
      return several_runs ? ", seed " + std::to_string(shard.scope.seed) : "";
    };
    for (const auto& [seed, run] : group_by(members, run_of)) {
      const std::string gaps = gaps_in(run);
      if (gaps.empty()) continue;
      const bool several = gaps.find_first_of(",-") != std::string::npos;
      problems.push_back(joined({several ? "shards" : "shard", gaps, split + seed + ")",
                                 several ? "are missing" : "is missing"},
                                " "));
    }
  }
  return problems;
}

}  // namespace assay::reports
