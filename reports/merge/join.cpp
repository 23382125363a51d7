#include <algorithm>
#include <utility>

#include "reports/merge.hpp"
#include "reports/merge/combine.hpp"
#include "reports/model/bench_summaries.hpp"
#include "reports/verdict.hpp"

namespace assay::reports {
namespace {

/// The joined result claims only what holds for every run.
void join_fuzz(FuzzResult& total, const FuzzResult& part) {
  const double min_judged = std::min(total.min_judged, part.min_judged);
  add_fuzz(total, part);
  total.min_judged = min_judged;
  total.strict = total.strict && part.strict;
  total.deterministic = total.deterministic && part.deterministic;
  total.batch_invariant = total.batch_invariant && part.batch_invariant;
  if (total.where != part.where) total.where = "as in each run's command";
}

/// Every row is kept, since two runs may time one kernel on one workload with different flags.
template <class Result>
void join_rows(Result& total, const Result& part) {
  const auto rows = std::exchange(total.rows, {});
  add_rows(total, part);
  total.rows.insert(total.rows.begin(), rows.begin(), rows.end());
}

}  // namespace

Report join_runs(const std::vector<MergeInput>& runs) {
  if (runs.size() == 1) return runs.front().report;
  Report total{.started = runs.at(0).report.started,
               .environment = runs.at(0).report.environment,
               .merge = MergeResult{}};
  for (const auto& [name, run] : runs) {
    if (!run.started.empty()) total.started = std::min(total.started, run.started);
    total.interrupted = total.interrupted || run.interrupted;
    add_caveats(total, run);
    add_part(total.fuzz, run.fuzz, join_fuzz);
    add_part(total.bench, run.bench, join_rows<BenchResult>);
    add_part(total.gate, run.gate, join_rows<GateResult>);

    MergeSource& source = total.merge->sources.emplace_back(name, run.command, run.started);
    source.interrupted = run.interrupted;
    if (run.fuzz) source.fuzz = scope_of(*run.fuzz);
    // The other runs' results must not hide that this one proved too little.
    if (const Verdict verdict = verdict_of(run); verdict.outcome == Outcome::Incomplete)
      total.merge->problems.push_back(name + " is incomplete: " + verdict.summary);
  }
  total.merge->lasting_problems = total.merge->problems;
  if (total.bench) total.bench->summaries = summaries_of(total.bench->rows);
  return total;
}

}  // namespace assay::reports
