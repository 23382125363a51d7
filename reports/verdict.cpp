#include "reports/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "reports/grades.hpp"
#include "reports/grouping.hpp"
#include "reports/text/phrases.hpp"
#include "reports/totals.hpp"

namespace assay::reports {
namespace {

struct OutcomeTraits {
  std::string_view name;
  int exit_status;
};

const OutcomeTraits& traits_of(Outcome outcome) {
  static constexpr std::array<OutcomeTraits, 5> kTraits{
      {{"failed", 1}, {"interrupted", 130}, {"incomplete", 2}, {"undecided", 3}, {"passed", 0}}};
  return kTraits.at(static_cast<std::size_t>(outcome));
}

/// What the parts of a report say, as phrases for the summary.
struct Evidence {
  std::vector<std::string> failures;
  std::vector<std::string> gaps;
  std::vector<std::string> doubts;
  std::vector<std::string> passes;
  std::vector<std::string> caveats;  ///< They follow the passes, but are none themselves.
  std::vector<std::string> warnings;
};

/// Says how many of one kernel's cases it declined, and whether enough are left for a pass.
void weigh_share_judged(const std::string& kernel, const std::vector<KernelTally>& tallies,
                        double min_judged, Evidence& evidence) {
  KernelTally total;
  for (const KernelTally& tally : tallies) add_tally(total, tally);
  const auto cases = static_cast<double>(total.judged + total.declined);
  const auto real = static_cast<double>(total.judged - total.unproven_cases);
  const std::string declined = fmt::format(
      "declined {}{}", percent_text(static_cast<double>(total.declined) / std::max(cases, 1.0)),
      total.decline_reason.empty() ? "" : ", as in: " + total.decline_reason);
  if (real >= min_judged * cases) {
    if (total.declined > 0) evidence.caveats.push_back(kernel + " " + declined);
    return;
  }
  evidence.gaps.push_back(fmt::format(
      "{} got a real verdict on only {} of its cases{}. {}, or lower --min-judged from {}", kernel,
      percent_text(real / cases), total.declined > 0 ? ", and " + declined : "",
      total.declined > total.unproven_cases
          ? "Say what it takes with --dtype, --where or --contiguous"
          : "Choose cases with tighter bounds by --tier or --where",
      percent_text(min_judged)));
}

/// A kernel's other ops do not make up for one that it was never called on.
void weigh_ops_not_run(const std::string& kernel, const std::vector<KernelTally>& tallies,
                       Evidence& evidence) {
  std::vector<std::string> ops;
  for (const KernelTally& tally : tallies) {
    if (tally.judged + tally.declined == 0) ops.push_back(tally.op);
  }
  if (ops.empty()) return;
  evidence.gaps.push_back(
      fmt::format("{} never ran {}. Choose another --tier, more --memory or --cases, or other ops",
                  kernel, joined(ops)));
}

void weigh(const FuzzResult& fuzz, Evidence& evidence) {
  if (!fuzz.failures.empty()) {
    evidence.failures.push_back(fmt::format("{} in {}", counted(std::ssize(fuzz.failures), "fault"),
                                            joined(distinct(fuzz.failures, &Failure::kernel))));
  }
  if (fuzz.cases > 0) evidence.passes.push_back(counted(fuzz.cases, "case") + " fuzzed");
  if (fuzz.deterministic) evidence.caveats.emplace_back("the same bits on every run");
  if (fuzz.batch_invariant) evidence.caveats.emplace_back("the same bits for a row alone");

  for (const auto& [kernel, tallies] : group_by(fuzz.tallies, &KernelTally::kernel)) {
    weigh_share_judged(kernel, tallies, fuzz.min_judged, evidence);
    if (fuzz.min_judged > 0) weigh_ops_not_run(kernel, tallies, evidence);
    if (fuzz.batch_invariant &&
        std::ranges::max(tallies, {}, &KernelTally::rows_alone).rows_alone == 0) {
      evidence.gaps.push_back("--batch-invariant found no case of " + kernel +
                              " with two independent rows in dim 0 of its first output");
    }
    if (std::ranges::max(tallies, {}, &KernelTally::judged).judged == 0) {
      evidence.warnings.push_back(kernel + " was judged on no case.");
    }
  }
  for (const KernelTally& tally : fuzz.tallies) {
    if (tally.warned == 0) continue;
    evidence.warnings.push_back(
        fmt::format("{} disagrees on {} of {} with NaN, infinite, huge or tiny inputs. "
                    "--special-values fail makes those failures.",
                    tally.kernel, counted(tally.warned, "case"), tally.op));
  }
  // One case may well prove nothing, but so many in a row mean that the op has no useful bound.
  constexpr std::int64_t kEnoughCases = 20;
  for (const KernelTally& tally : fuzz.tallies) {
    if (tally.judged < kEnoughCases || tally.elements == 0 ||
        tally.unproven_elements < tally.elements)
      continue;
    evidence.gaps.push_back(
        fmt::format("no element of {} was proved for {}", tally.op, tally.kernel));
  }
  for (const KnownFailureUse& known : fuzz.known) {
    if (!known.stale) continue;
    evidence.warnings.push_back(
        fmt::format("The known failure at {} is stale: none of its {} failed.", known.source,
                    counted(known.tried, "case")));
  }
}

void weigh(const BenchResult& bench, Evidence& evidence) {
  std::int64_t wrong_rows = 0;
  std::int64_t timed_rows = 0;
  std::vector<std::string> wrong_kernels;
  for (const BenchRow& row : bench.rows) {
    bool wrong = false;
    bool timed = false;
    for (const KernelTiming& timing : row.timings) {
      if (timing.is_unchecked) {
        add_if_absent(evidence.gaps, fmt::format("{} could not be checked", row.workload));
      }
      if (timing.status == TimingStatus::Wrong) {
        wrong = true;
        add_if_absent(wrong_kernels, timing.kernel);
      }
      // LibTorch is only the reference for speed-ups. Its time says nothing if all other kernels
      // declined.
      const bool is_subject = !is_speedup_reference(timing.kernel) || row.timings.size() == 1;
      if (timing.seconds && is_subject) timed = true;
    }
    wrong_rows += wrong ? 1 : 0;
    timed_rows += timed ? 1 : 0;
  }
  if (wrong_rows > 0) {
    evidence.failures.push_back(fmt::format("wrong results from {} on {}", joined(wrong_kernels),
                                            counted(wrong_rows, "benchmark row")));
  }
  if (!bench.lost_rows.empty())
    evidence.gaps.push_back(counted(std::ssize(bench.lost_rows), "benchmark row") +
                            " could not be timed");
  if (timed_rows > 0) evidence.passes.push_back(counted(timed_rows, "benchmark row") + " timed");
}

void weigh(const GateResult& gate, Evidence& evidence) {
  const auto rows = [&](GateVerdict verdict) {
    return std::ranges::count(gate.rows, verdict, &GateRow::verdict);
  };
  const auto note = [&](std::vector<std::string>& phrases, std::int64_t count,
                        const std::string& what) {
    if (count > 0) phrases.push_back(counted(count, "row") + " " + what);
  };
  const std::string slower =
      fmt::format("{} slower than {}", percent_text(gate.threshold), gate.baseline);
  note(evidence.failures, rows(GateVerdict::Wrong), "with wrong results");
  note(evidence.failures, rows(GateVerdict::Slower), "more than " + slower);
  const std::int64_t unchecked = std::ranges::count(gate.rows, true, &GateRow::is_unchecked);
  note(evidence.gaps, unchecked, "could not be checked");
  note(evidence.doubts, rows(GateVerdict::Undecided) - unchecked,
       "too noisy to compare with " + gate.baseline);
  note(evidence.passes, rows(GateVerdict::Same) + rows(GateVerdict::Faster), "at most " + slower);
  note(evidence.warnings, rows(GateVerdict::Vanished), "of the baseline vanished.");
  if (rows(GateVerdict::Vanished) + rows(GateVerdict::New) == std::ssize(gate.rows)) {
    evidence.gaps.push_back("no row could be compared with " + gate.baseline);
  }
}

void weigh(const GradeResult& grade, Evidence& evidence) {
  const auto note = [&](std::vector<std::string>& phrases, GradeVerdict verdict,
                        std::string_view noun, const std::string& what) {
    const std::int64_t count = std::ranges::count(grade.rows, verdict, &GradeRow::verdict);
    if (count > 0) phrases.push_back(counted(count, noun) + " " + what);
  };
  note(evidence.passes, GradeVerdict::Right, "answer", "right");
  note(evidence.failures, GradeVerdict::Wrong, "answer", "wrong");
  note(evidence.failures, GradeVerdict::Broken, "answer", "broken");
  note(evidence.gaps, GradeVerdict::Unchecked, "answer", "unchecked");
  note(evidence.gaps, GradeVerdict::BadProblem, "answer", "to a bad problem");
  note(evidence.gaps, GradeVerdict::NoAnswer, "problem", "without an answer");
  note(evidence.gaps, GradeVerdict::NoProblem, "answer", "without a problem");
  note(evidence.gaps, GradeVerdict::NotRun, "answer", "not run");
  const std::int64_t untimed = std::ranges::count_if(grade.rows, [&](const GradeRow& row) {
    return grade.timed && row.verdict == GradeVerdict::Right && !row.speedup;
  });
  if (untimed > 0) evidence.gaps.push_back(counted(untimed, "right answer") + " not timed");
  // The summary of a run that does not pass is still the place to read its score.
  for (std::vector<std::string>* phrases : {&evidence.failures, &evidence.gaps}) {
    if (!phrases->empty()) note(*phrases, GradeVerdict::Right, "answer", "right");
  }
}

void weigh(const MergeResult& merge, Evidence& evidence) {
  for (const std::string& problem : merge.problems) evidence.warnings.push_back(problem + ".");
  if (!merge.problems.empty()) {
    evidence.gaps.push_back(counted(std::ssize(merge.problems), "problem") + " with the inputs");
  }
}

}  // namespace

std::string_view name_of(Outcome outcome) { return traits_of(outcome).name; }

int exit_status(Outcome outcome) { return traits_of(outcome).exit_status; }

Verdict verdict_of(const Report& report) {
  Evidence evidence{.warnings = report.warnings};
  if (report.grade) weigh(*report.grade, evidence);
  if (has_ungraded_kernel(report)) {
    if (report.fuzz) weigh(*report.fuzz, evidence);
    if (report.bench) weigh(*report.bench, evidence);
  }
  if (report.gate) weigh(*report.gate, evidence);
  if (report.merge) weigh(*report.merge, evidence);

  const auto verdict = [&](Outcome outcome, std::vector<std::string> phrases) {
    if (report.rtol > 0) phrases.push_back(fmt::format("with --rtol {}", report.rtol));
    if (report.atol > 0) phrases.push_back(fmt::format("with --atol {}", report.atol));
    return Verdict{outcome, joined(phrases, "; "), evidence.warnings};
  };
  if (!evidence.failures.empty()) {
    if (report.interrupted) evidence.failures.emplace_back("the run was interrupted");
    return verdict(Outcome::Failed, evidence.failures);
  }
  if (report.interrupted) {
    evidence.passes.emplace_back("no failure before the run was stopped");
    return verdict(Outcome::Interrupted, evidence.passes);
  }
  if (!evidence.gaps.empty()) return verdict(Outcome::Incomplete, evidence.gaps);
  if (!evidence.doubts.empty()) return verdict(Outcome::Undecided, evidence.doubts);
  if (evidence.passes.empty()) return verdict(Outcome::Incomplete, {"nothing was checked"});
  evidence.passes.insert(evidence.passes.end(), evidence.caveats.begin(), evidence.caveats.end());
  return verdict(Outcome::Passed, evidence.passes);
}

}  // namespace assay::reports
