#include <fmt/format.h>
#include <cmath>

#include "reports/content/sections.hpp"
#include "reports/grouping.hpp"
#include "reports/text/phrases.hpp"
#include "reports/totals.hpp"

namespace assay::reports {
namespace {

Text describe_run(const FuzzResult& fuzz) {
  std::vector<std::string> settings{fmt::format("seed {}", fuzz.seed), fuzz.tier + " tier"};
  if (!fuzz.shard.empty()) settings.push_back("shard " + fuzz.shard);
  if (fuzz.strict) settings.emplace_back("strict bounds");
  if (fuzz.invalid) settings.emplace_back("invalid input");
  if (!fuzz.allowed.empty()) settings.push_back("allowing " + joined(fuzz.allowed));
  if (!fuzz.where.empty()) settings.push_back("where " + fuzz.where);
  return {fmt::format("{} in {} on {} ({}).", counted(fuzz.cases, "case"),
                      duration_text(fuzz.seconds),
                      joined(distinct(fuzz.tallies, &KernelTally::kernel)), joined(settings))};
}

std::string share_of(const KernelTally& tally, std::int64_t elements) {
  const double share = static_cast<double>(elements) /
                       static_cast<double>(std::max<std::int64_t>(tally.elements, 1));
  // "100%" must mean all of them.
  return share < 0.99 || share == 1 ? percent_text(share)
                                    : fmt::format("{:.1f}%", std::floor(share * 1000) / 10);
}

Text describe_proofs(const FuzzResult& fuzz) {
  KernelTally total;
  for (const KernelTally& tally : fuzz.tallies) add_tally(total, tally);
  return {fmt::format(
      "Of {}: {} proved, {} sampled (a statistical bound), {} unproven.",
      counted(total.elements, "element"),
      share_of(total, total.elements - total.sampled_elements - total.unproven_elements),
      share_of(total, total.sampled_elements), share_of(total, total.unproven_elements))};
}

Table tally_table(std::string title) {
  return {std::move(title),
          {{"op"},
           {"kernel"},
           {"judged", true},
           {"declined", true},
           {"known", true},
           {"sampled", true},
           {"unproven", true},
           {"error/bound", true},
           {"result"}}};
}

Text unless_zero(std::int64_t count, std::string text) {
  return count == 0 ? Text{"-", Tone::Muted} : Text{std::move(text)};
}

Text result_of(const KernelTally& tally, bool failing) {
  if (failing) return {count_text(std::max<std::int64_t>(tally.failed, 1)) + " failed", Tone::Bad};
  return tally.judged > 0 ? Text{"ok", Tone::Good} : Text{"not checked", Tone::Warning};
}

std::vector<Text> tally_row(const KernelTally& tally, bool failing) {
  return {code(tally.op),
          {tally.kernel},
          {count_text(tally.judged)},
          unless_zero(tally.declined, count_text(tally.declined)),
          unless_zero(tally.known, count_text(tally.known)),
          unless_zero(tally.sampled_elements, share_of(tally, tally.sampled_elements)),
          unless_zero(tally.unproven_elements, share_of(tally, tally.unproven_elements)),
          {percent_text(tally.worst_error_share)},
          result_of(tally, failing)};
}

bool is_failing(const FuzzResult& fuzz, const KernelTally& tally) {
  return !failures_of(fuzz, tally).empty();
}

/// One row for all the kernels that pass an op, and one for each of the others.
Table summary_table(const FuzzResult& fuzz) {
  Table table = tally_table("");
  for (const auto& [op, tallies] : group_by(fuzz.tallies, &KernelTally::op)) {
    KernelTally passing{.op = op};
    std::int64_t kernels = 0;
    std::vector<std::vector<Text>> others;
    for (const KernelTally& tally : tallies) {
      const bool failing = is_failing(fuzz, tally);
      if (failing || tally.judged == 0) {
        others.push_back(tally_row(tally, failing));
      } else {
        add_tally(passing, tally);
        passing.kernel = ++kernels == 1 ? tally.kernel : counted(kernels, "kernel");
      }
    }
    if (kernels > 0) table.rows.push_back(tally_row(passing, false));
    table.rows.insert(table.rows.end(), others.begin(), others.end());
  }
  return table;
}

/// Only declared ops have sampled elements, so most runs need no such column.
Table without_unused_sampled(Table table, const FuzzResult& fuzz) {
  constexpr std::ptrdiff_t kSampledColumn = 5;
  if (std::ranges::any_of(fuzz.tallies,
                          [](const KernelTally& t) { return t.sampled_elements > 0; }))
    return table;
  table.columns.erase(table.columns.begin() + kSampledColumn);
  for (std::vector<Text>& row : table.rows) row.erase(row.begin() + kSampledColumn);
  return table;
}

Table full_table(const FuzzResult& fuzz) {
  Table table = tally_table("Each kernel on each op");
  for (const KernelTally& tally : fuzz.tallies) {
    table.rows.push_back(tally_row(tally, is_failing(fuzz, tally)));
  }
  return table;
}

Table known_failure_table(const std::vector<KnownFailureUse>& entries) {
  Table table{"Known failures",
              {{"kernel"}, {"entry"}, {"failed", true}, {"tried", true}, {"reason"}, {"source"}}};
  for (const KnownFailureUse& entry : entries) {
    table.rows.push_back(
        {{entry.kernel},
         {entry.summary},
         entry.stale ? Text{"stale", Tone::Warning} : Text{count_text(entry.matched)},
         {count_text(entry.tried)},
         {entry.reason},
         code(entry.source)});
  }
  return table;
}

}  // namespace

Section fuzz_section(const FuzzResult& fuzz) {
  Section section{"Correctness", {describe_run(fuzz)}};
  if (std::ranges::any_of(fuzz.tallies, &KernelTally::elements))
    section.blocks.emplace_back(describe_proofs(fuzz));
  add_notes(section, fuzz.notes);
  if (!fuzz.coverage.empty()) {
    section.blocks.emplace_back(coverage_map(fuzz.coverage));
    section.blocks.emplace_back(FoldedTable{mode_table(fuzz.coverage)});
  }
  if (!fuzz.tallies.empty()) {
    section.blocks.emplace_back(without_unused_sampled(summary_table(fuzz), fuzz));
    section.blocks.emplace_back(
        Text{"unproven: elements whose bound proves nothing. error/bound: the worst error that "
             "passed.",
             Tone::Muted});
    section.blocks.emplace_back(FoldedTable{without_unused_sampled(full_table(fuzz), fuzz)});
  }
  if (!fuzz.known.empty())
    section.blocks.emplace_back(FoldedTable{known_failure_table(fuzz.known)});
  return section;
}

}  // namespace assay::reports
