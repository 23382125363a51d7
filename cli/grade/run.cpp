#include "cli/grade/run.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "cli/grade/jobs.hpp"
#include "cli/output.hpp"
#include "reports/grades.hpp"
#include "system/machine.hpp"
#include "system/memory_limits.hpp"
#include "system/usage_error.hpp"

namespace assay::cli::grading {
namespace {

constexpr std::int64_t kGiB = std::int64_t{1} << 30;
constexpr double kDefaultTimeLimit = 600;

void require_pairs(const Pairing& pairing, const GradeRequest& request) {
  const auto has = [&](auto file) { return std::ranges::any_of(pairing.pairs, file); };
  if (!has(&Pair::problem)) {
    throw UsageError(fmt::format(
        "'{}' holds no problem. A problem is a KernelBench file, a JSON definition, or a Python "
        "file with @assay.op. The problems come first, and then the answers.",
        request.problems));
  }
  if (!has(&Pair::answer)) {
    throw UsageError(fmt::format(
        "'{}' holds no answer. An answer is a Python file or a JSON solution.", request.answers));
  }
}

std::string note_on_ignored(const std::vector<std::string>& files) {
  constexpr std::size_t kMostNamed = 20;
  return fmt::format(
      "these files were taken for neither a problem nor an answer: {}{}.",
      fmt::join(std::span(files).first(std::min(files.size(), kMostNamed)), ", "),
      files.size() > kMostNamed ? fmt::format(" and {} more", files.size() - kMostNamed) : "");
}

/// Every Nth row, so that each shard gets problems of every kind.
std::vector<Pair> rows_of_shard(const std::vector<Pair>& pairs, const fuzz::FuzzOptions& options) {
  std::vector<Pair> kept;
  for (std::size_t i = options.shard - 1; i < pairs.size(); i += options.shards) {
    Pair& pair = kept.emplace_back(pairs[i]);
    if (pair.row.verdict != GradeVerdict::NotRun || pair.answer->language.empty()) continue;
    pair.row.verdict = GradeVerdict::Unchecked;
    pair.row.note = fmt::format("it is in {}, and assay loads only solutions in Python or Triton",
                                pair.answer->language);
  }
  return kept;
}

std::vector<Pair*> with_verdict(std::vector<Pair>& pairs, GradeVerdict verdict) {
  std::vector<Pair*> found;
  for (Pair& pair : pairs) {
    if (pair.row.verdict == verdict) found.push_back(&pair);
  }
  return found;
}

/// Checks side by side, and then times one answer at a time.
std::vector<reports::MergeInput> run_steps(GradeRequest& request, std::vector<Pair>& pairs) {
  // Each process also holds torch, or a context on the GPU.
  constexpr std::int64_t kBytesBesideCases = kGiB;
  constexpr int kMostJobsOnGpu = 8;
  GradeOptions& options = request.options;
  fuzz::FuzzOptions& fuzzing = options.fuzzing;
  const fuzz::JudgingOptions& judging = options.timing.judging;
  const bool has_device = !judging.kernel_options.device.empty();
  const Seconds time_limit{request.time_limit.value_or(kDefaultTimeLimit)};
  const int jobs = has_device ? std::min(fuzzing.jobs, kMostJobsOnGpu) : fuzzing.jobs;
  const std::int64_t usable = available_memory_bytes() / 8 * 7;
  const std::int64_t each =
      judging.memory_budget.value_or(std::clamp(usable / jobs, kGiB, 16 * kGiB));

  fuzzing.judging = judging;
  fuzzing.judging.memory_budget = each;
  fuzzing.dtypes = options.timing.bench.filter.dtypes;
  fuzzing.jobs = fuzzing.shard = fuzzing.shards = 1;
  fuzzing.fail_fast = true;

  const BuildFolder builds;
  WarmInterpreters interpreters(judging.kernel_options);
  std::vector<reports::MergeInput> runs =
      run_step({"checking", check_answer, jobs, time_limit, each + kBytesBesideCases},
               with_verdict(pairs, GradeVerdict::NotRun), options, interpreters, builds);
  if (request.skips_timing) return runs;

  // A package that an earlier problem imported may have touched the GPU, which no fork survives.
  if (!has_device) options.timing.bench.worker.warm_socket = interpreters.socket_for_timing();
  const std::int64_t alone = judging.memory_budget.value_or(usable) + kBytesBesideCases;
  std::ranges::move(
      run_step({"timing", time_answer, 1, time_limit, alone},
               with_verdict(pairs, GradeVerdict::Right), options, interpreters, builds),
      std::back_inserter(runs));
  return runs;
}

}  // namespace

void grade(GradeRequest request, Report& report) {
  const double start = now();
  const std::string out = request.options.timing.out;
  const fuzz::FuzzOptions asked = request.options.fuzzing;
  const FoundFolder problems = read_folder(request.problems, out);
  const FoundFolder answers = read_folder(request.answers, out);
  const Pairing pairing = pair_up(problems, answers, !request.options.function.empty());
  require_pairs(pairing, request);
  std::vector<Pair> pairs = rows_of_shard(pairing.pairs, asked);
  prepare_out_folder(out);
  announce_seed(asked.seed);

  if (const auto runs = run_steps(request, pairs); !runs.empty()) {
    Report joined = reports::join_runs(runs);
    report.fuzz = std::move(joined.fuzz);
    report.bench = std::move(joined.bench);
    report.warnings = std::move(joined.warnings);
  }
  // A merge tells from these which shards belong together, and which are missing.
  if (!report.fuzz) report.fuzz.emplace();
  report.fuzz->seed = asked.seed;
  report.fuzz->tier = fuzz::kTierNames.at(static_cast<std::size_t>(asked.tier));
  report.fuzz->shard = asked.shards > 1 ? fmt::format("{}/{}", asked.shard, asked.shards) : "";

  GradeResult& result = report.grade.emplace();
  result.timed = !request.skips_timing;
  result.seconds = now() - start;
  for (Pair& pair : pairs) result.rows.push_back(std::move(pair.row));
  if (!pairing.ignored.empty()) result.notes.push_back(note_on_ignored(pairing.ignored));
  reports::tally_grades(result);
}

}  // namespace assay::cli::grading
