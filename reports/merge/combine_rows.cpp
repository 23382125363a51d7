#include <algorithm>

#include "reports/grouping.hpp"
#include "reports/merge/combine.hpp"
#include "reports/model/bench_summaries.hpp"
#include "reports/text/phrases.hpp"

namespace assay::reports {
namespace {

/// The row of `bench` that has the workload and threads of `wanted`, or null.
auto* find_row(auto& bench, const BenchRow& wanted) {
  const auto match = std::ranges::find_if(bench.rows, [&](const BenchRow& row) {
    return row.workload == wanted.workload && row.threads == wanted.threads;
  });
  return match == bench.rows.end() ? nullptr : &*match;
}

bool has(const BenchRow& row, const KernelTiming& wanted) {
  return std::ranges::count(row.timings, wanted.kernel, &KernelTiming::kernel) > 0;
}

bool has(const GateResult& gate, const GateRow& wanted) {
  return std::ranges::any_of(gate.rows, [&](const GateRow& row) {
    return row.workload == wanted.workload && row.threads == wanted.threads &&
           row.kernel == wanted.kernel;
  });
}

void add_heading(auto& total, const auto& part) {
  total.seconds += part.seconds;
  if (total.suite != part.suite)
    add_if_absent(total.notes, "some rows are of suite " + part.suite + ".");
  for (const std::string& note : part.notes) add_if_absent(total.notes, note);
}

}  // namespace

void add_caveats(Report& total, const Report& part) {
  total.rtol = std::max(total.rtol, part.rtol);
  total.atol = std::max(total.atol, part.atol);
  for (const std::string& warning : part.warnings) add_if_absent(total.warnings, warning);
}

bool covers(const BenchResult& total, const BenchResult& part) {
  for (const BenchRow& row : part.rows) {
    const BenchRow* match = find_row(total, row);
    for (const KernelTiming& timing : row.timings) {
      if (match == nullptr || !has(*match, timing)) return false;
    }
  }
  return !part.rows.empty();
}

bool covers(const GateResult& total, const GateResult& part) {
  return !part.rows.empty() &&
         std::ranges::all_of(part.rows, [&](const GateRow& row) { return has(total, row); });
}

void add_rows(BenchResult& total, const BenchResult& part) {
  add_heading(total, part);
  for (const std::string& name : part.lost_rows) add_if_absent(total.lost_rows, name);
  for (const BenchRow& row : part.rows) {
    if (BenchRow* match = find_row(total, row)) {
      for (const KernelTiming& timing : row.timings) {
        if (!has(*match, timing)) match->timings.push_back(timing);
      }
    } else {
      total.rows.push_back(row);
    }
  }
  total.summaries = summaries_of(total.rows);
}

void add_rows(GateResult& total, const GateResult& part) {
  add_heading(total, part);
  const bool same_terms = total.baseline == part.baseline && total.threshold == part.threshold;
  for (GateRow row : part.rows) {
    if (has(total, row)) continue;
    if (!same_terms) {
      row.note = "against " + part.baseline + " with a threshold of " +
                 percent_text(part.threshold) + ". " + row.note;
    }
    total.rows.push_back(row);
  }
}

}  // namespace assay::reports
