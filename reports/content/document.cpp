#include "reports/document.hpp"

#include <fmt/format.h>

#include "reports/content/failures.hpp"
#include "reports/content/sections.hpp"
#include "reports/grades.hpp"
#include "reports/grouping.hpp"
#include "reports/text/phrases.hpp"

namespace assay::reports {
namespace {

Facts highlights_of(const Report& report, std::int64_t failures) {
  if (report.grade) return grade_highlights(*report.grade);
  Facts facts;
  if (const auto& fuzz = report.fuzz) {
    const auto ops = distinct(fuzz->tallies, &KernelTally::op);
    facts.push_back({"cases on " + counted(std::ssize(ops), "op"), {count_text(fuzz->cases)}});
  }
  facts.push_back({failures == 1 ? "failure" : "failures",
                   {count_text(failures), failures > 0 ? Tone::Bad : Tone::Plain}});
  if (const auto& gate = report.gate) {
    const auto slower = std::ranges::count(gate->rows, GateVerdict::Slower, &GateRow::verdict);
    facts.push_back({"of " + counted(std::ssize(gate->rows), "row") + " slower",
                     {count_text(slower), slower > 0 ? Tone::Bad : Tone::Plain}});
  }
  if (const auto& bench = report.bench) {
    for (const BenchSummary& summary : bench->summaries) {
      if (!summary.family.empty()) continue;
      facts.push_back({fmt::format("{} over LibTorch, {} on {}", summary.kernel,
                                   counted(summary.rows, "row"), threads_text(summary.threads)),
                       {times_text(summary.geometric_mean)}});
    }
  }
  return facts;
}

Table source_table(const std::vector<MergeSource>& sources) {
  Table table{"Merged runs", {{"file"}, {"started"}, {"seed"}, {"command"}}};
  for (const MergeSource& source : sources) {
    table.rows.push_back({code(source.file),
                          {source.started},
                          {source.fuzz ? std::to_string(source.fuzz->seed) : ""},
                          code(source.command)});
  }
  return table;
}

Section run_section(const Report& report) {
  const Environment& environment = report.environment;
  std::string assay = environment.assay_version;
  if (!environment.assay_commit.empty())
    assay += " (" + short_commit(environment.assay_commit) + ")";
  Facts facts{{"command", code(report.command)},
              {"started", {report.started}},
              {"commit", code(environment.commit)},
              {"CPU", {environment.cpu + ", " + counted(environment.cores, "core")}},
              {"target", {environment.target}},
              {"GPU", {environment.gpu}},
              {"CUDA", {environment.cuda}},
              {"compiler", {environment.compiler}},
              {"LibTorch", {environment.libtorch}},
              {"assay", {assay}}};
  std::erase_if(facts, [](const Fact& fact) { return fact.value.text.empty(); });
  Section section{"Run", {facts}};
  if (report.merge) section.blocks.emplace_back(FoldedTable{source_table(report.merge->sources)});
  return section;
}

std::string context_of(const Report& report) {
  std::vector<std::string> parts{report.started, short_commit(report.environment.commit),
                                 report.environment.cpu};
  std::erase(parts, "");
  return joined(parts, " · ");
}

}  // namespace

Tone tone_of(Outcome outcome) {
  if (outcome == Outcome::Passed) return Tone::Good;
  return outcome == Outcome::Failed ? Tone::Bad : Tone::Warning;
}

Document document_of(const Report& report) {
  const std::vector<FailureCard> cards = failure_cards(report);
  Document document{.verdict = verdict_of(report),
                    .context = context_of(report),
                    .highlights = highlights_of(report, std::ssize(cards)),
                    .failures = {"Failures", {cards.begin(), cards.end()}},
                    .run = run_section(report)};
  if (report.gate) document.results.push_back(gate_section(*report.gate));
  if (report.grade) document.results.push_back(grade_section(*report.grade));
  if (has_ungraded_kernel(report)) {
    if (report.bench) document.results.push_back(bench_section(*report.bench));
    if (report.fuzz) document.results.push_back(fuzz_section(*report.fuzz));
  }
  if (const auto& merge = report.merge) {
    if (merge->nights.size() > 1) document.results.push_back(history_section(merge->nights));
    for (const std::string& note : merge->notes) document.verdict.warnings.push_back(note + ".");
  }
  return document;
}

}  // namespace assay::reports
