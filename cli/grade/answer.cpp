#include "cli/grade/answer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/run_bench.hpp"
#include "cli/registry.hpp"
#include "fuzz/configure.hpp"
#include "fuzz/fuzz.hpp"
#include "harness/op/op.hpp"
#include "reports/grades.hpp"
#include "reports/text/phrases.hpp"
#include "reports/totals.hpp"
#include "reports/verdict.hpp"
#include "system/text.hpp"

namespace assay::cli::grading {
namespace {

Report with_row(Report report, const GradeRow& row) {
  report.grade = GradeResult{.rows = {row}};
  report.interrupted = interrupted();
  return report;
}

std::string command_for(const std::string& name, const GradeRow& row, const std::string& flags) {
  std::string command = fmt::format("{} {} --define {}", shell_quote(program_name()), name,
                                    shell_quote(row.problem_file));
  for (const std::string& spec : row.kernels) command += " --kernel " + shell_quote(spec);
  return command + (row.kernels.empty() ? " --kernel libtorch" : "") + flags + " --config none";
}

void load_problem(const GradeRow& row, KernelOptions& options) {
  options.definitions = {row.problem_file};
  define_ops(options);
}

/// The problem must be loaded.
std::vector<std::string> functions_of(const Pair& pair, const GradeOptions& options) {
  if (!pair.answer->entry.empty()) return {pair.answer->entry};
  if (!options.function.empty()) return {options.function};
  if (pair.problem->path.extension() == ".json") return {"run"};
  if (pair.problem->kind == FileKind::KernelBench) return {"ModelNew"};
  std::vector<std::string> names;
  for (const Op* op : registry().ops.all()) {
    if (op->is_users() && !op->gradient_of) names.push_back(op->name);
  }
  return names;
}

void set_failure(GradeRow& row, const Finding& finding, const std::string& replay) {
  row.verdict = GradeVerdict::Wrong;
  const std::string line = on_one_line(finding.message);
  row.note = fmt::format("{}: {}", name_of(finding.kind), line);
  row.replay = replay;
}

void take_verdict(const Report& report, GradeRow& row) {
  const FuzzResult& fuzz = *report.fuzz;
  KernelTally total;
  for (const KernelTally& tally : fuzz.tallies) reports::add_tally(total, tally);
  row.cases = fuzz.cases;
  row.unproven_share = static_cast<double>(total.unproven_elements) /
                       static_cast<double>(std::max<std::int64_t>(total.elements, 1));
  const reports::Verdict verdict = reports::verdict_of(report);
  if (!fuzz.failures.empty()) {
    const Failure& failure = fuzz.failures.front();
    set_failure(row, failure.finding, failure.replay);
    // It says, for one, whether the answer is wrong at the problem's own sizes.
    if (!failure.needs.empty()) row.note += "; " + failure.needs.front();
  } else if (verdict.outcome != reports::Outcome::Passed) {
    set_error(row, verdict.summary);
  } else if (!interrupted()) {
    row.verdict = GradeVerdict::Right;
    row.replay.clear();
    std::vector<std::string> remarks;
    if (total.declined > 0) {
      remarks.push_back(fmt::format("declined {}: {}", reports::counted(total.declined, "case"),
                                    on_one_line(total.decline_reason)));
    }
    if (total.warned > 0)
      remarks.push_back("disagrees on special values in " + reports::counted(total.warned, "case"));
    row.note = reports::joined(remarks, "; ");
  }
}

/// With `@assay.kernel`, an answer could choose an easier op.
void require_ops_of_problem(const fuzz::SearchConfig& loaded) {
  for (const fuzz::KernelClaims& kernel : loaded.kernels) {
    const std::string function = kernel.spec.substr(kernel.spec.rfind(':') + 1);
    const Op* const named = registry().ops.try_find(function);
    const bool is_of_problem = named != nullptr && named->is_users();
    for (const auto& [op, support] : kernel.ops) {
      if (is_of_problem ? kernel.ops.contains(function) : registry().ops.find(op).is_users())
        continue;
      throw UsageError(fmt::format("it implements {}, which the problem does not ask for.", op));
    }
  }
}

/// Once both files are loaded, only the flags and the reference can stop a run.
bool flags_fit_problem(const fuzz::FuzzOptions& options) {
  try {
    fuzz::configure_fuzzing(options);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void take_timings(const BenchResult& bench, GradeRow& row) {
  std::vector<double> speedups, seconds, reference_seconds;
  std::string gap;
  for (const BenchRow& workload : bench.rows) {
    for (const KernelTiming& timing : workload.timings) {
      if (is_speedup_reference(timing.kernel)) {
        if (timing.seconds) reference_seconds.push_back(timing.seconds->value);
      } else if (timing.status == TimingStatus::Wrong) {
        set_failure(row, timing.finding.value_or(Finding{.message = timing.note}), timing.replay);
        return;
      } else if (timing.speedup && timing.seconds) {
        speedups.push_back(timing.speedup->value);
        seconds.push_back(timing.seconds->value);
      } else if (gap.empty()) {
        gap = fmt::format("{}: {}", workload.workload,
                          timing.seconds ? "the reference failed on it" : timing.note);
      }
    }
  }
  if (interrupted()) return;
  // A mean over only the workloads that an answer takes would reward it for declining the others.
  if (!gap.empty() || speedups.empty() || !bench.lost_rows.empty()) {
    if (gap.empty()) gap = bench.lost_rows.empty() ? "it takes no workload" : bench.notes.at(0);
    set_error(row, gap);
    return;
  }
  row.speedup = reports::geometric_mean_of(speedups);
  row.seconds = reports::geometric_mean_of(seconds);
  row.reference_seconds = reports::geometric_mean_of(reference_seconds);
  row.replay.clear();
}

}  // namespace

void set_error(GradeRow& row, const std::string& error) {
  row.message = error;
  row.note = on_one_line(error.substr(0, error.find("Python's stack")));
  // The other columns say these already.
  const auto shorten = [&](const std::string& start, const char* shorter) {
    if (row.note.starts_with(start)) row.note.replace(0, start.size(), shorter);
  };
  shorten(row.problem_file + ": the definition is at fault, and no kernel: ", "");
  std::vector<std::string> names = row.kernels;
  names.push_back(row.problem_file);
  for (const std::string& name : names) {
    shorten(name + ": ", "");
    shorten(name + " ", "it ");
  }
  if (row.verdict == GradeVerdict::Right) row.note.insert(0, "not timed: ");
}

Report check_answer(const Pair& pair, GradeOptions options, const ForkedChild::Send& send) {
  GradeRow row = pair.row;
  fuzz::FuzzOptions& fuzzing = options.fuzzing;
  const auto begin_step = [&](GradeVerdict verdict_on_error) {
    row.verdict = verdict_on_error;
    row.replay = command_for("fuzz", row, options.fuzz_flags);
    send(with_row({}, row));
  };
  Report report;
  try {
    begin_step(GradeVerdict::BadProblem);
    load_problem(row, fuzzing.judging.kernel_options);
    report.warnings = definition_warnings();
    for (const std::string& function : functions_of(pair, options))
      row.kernels.push_back(fmt::format("python:{}:{}", row.answer_file, function));
    fuzzing.judging.kernels = row.kernels;

    begin_step(GradeVerdict::Broken);
    // While this lives, the search uses its interpreter, and the answer is not imported again.
    const fuzz::SearchConfig loaded = fuzz::configure_judging(fuzzing.judging);
    require_ops_of_problem(loaded);

    begin_step(GradeVerdict::Unchecked);
    try {
      report.fuzz = fuzz::run(fuzzing);
    } catch (const UsageError&) {
      if (!interrupted() && flags_fit_problem(fuzzing)) row.verdict = GradeVerdict::BadProblem;
      throw;
    }
    take_verdict(report, row);
    // Over hundreds of ops, the map would fill most of report.json.
    report.fuzz->coverage.clear();
  } catch (const std::exception& error) {
    set_error(row, error.what());
  }
  return with_row(std::move(report), row);
}

Report time_answer(const Pair& pair, GradeOptions options, const ForkedChild::Send& send) {
  GradeRow row = pair.row;
  row.replay = command_for("bench", row, options.bench_flags);
  send(with_row({}, row));
  Report report;
  try {
    load_problem(row, options.timing.judging.kernel_options);
    // Compiling takes many times as long as all the rest, and no figure of a row uses it.
    registry().backends.declared_peers.clear();
    options.timing.judging.kernels = row.kernels;
    ProgressLine unseen;
    report.bench = bench::run_bench(bench_options(options.timing, unseen));
    take_timings(*report.bench, row);
    // An answer that is wrong on one workload has no figure for the others.
    for (BenchRow& workload : report.bench->rows) {
      if (row.verdict != GradeVerdict::Wrong) break;
      std::erase_if(workload.timings,
                    [](const KernelTiming& each) { return each.status != TimingStatus::Wrong; });
    }
    std::erase_if(report.bench->rows, [](const BenchRow& each) { return each.timings.empty(); });
  } catch (const std::exception& error) {
    set_error(row, error.what());
  }
  return with_row(std::move(report), row);
}

}  // namespace assay::cli::grading
