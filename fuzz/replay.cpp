#include "fuzz/replay.hpp"

#include <fmt/format.h>

#include "fuzz/planning.hpp"
#include "fuzz/search/tally.hpp"
#include "fuzz/shrink/triage.hpp"
#include "fuzz/trial/table.hpp"
#include "harness/case/case_text.hpp"
#include "harness/usage_error.hpp"

namespace assay::fuzz {
namespace {

std::string describe_case(const Plan& plan, const Case& spec) {
  if (const std::int64_t bytes = bytes_needed(spec); bytes > plan.memory_budget) {
    throw UsageError(fmt::format("the case needs {} MiB, and the budget is {} MiB. Raise --memory.",
                                 bytes >> 20, plan.memory_budget >> 20));
  }
  Workspace workspace;
  return fmt::format("{}\n{}", to_string(spec), list_inputs(workspace.load(spec)));
}

std::string describe_status(const Plan& plan, const Case& spec, const Outcome& outcome) {
  if (outcome.summary.status == Status::Declined) return "declined: " + outcome.finding.message;
  if (!outcome.failed()) return spec.expect_error ? "passed, with an error as expected" : "passed";
  const std::string_view kind = name_of(outcome.finding.kind);
  if (outcome.is_new_failure()) return fmt::format("failed ({})", kind);
  return fmt::format("known failure ({}): {}", kind,
                     plan.rules.known[outcome.summary.known].reason);
}

/// The first run that does not pass, or the last. Nothing after a signal.
std::optional<Diagnosis> run_until_failure(Supervisor& supervisor, const Case& spec, int kernel,
                                           int repeats) {
  supervisor.restart();
  for (int run = 1;; ++run) {
    const auto outcome =
        supervisor.examine(spec, kernel, Clock::time_point::max(), run - 1, Depth::Thorough, true);
    if (!outcome) return std::nullopt;
    if (outcome->summary.status == Status::Malformed) throw UsageError(outcome->finding.message);
    if (run >= repeats || outcome->summary.status != Status::Passed) {
      return Diagnosis{.spec = spec, .outcome = *outcome, .flaky = run > 1};
    }
  }
}

}  // namespace

FuzzResult replay(const std::vector<Case>& cases, const JudgingOptions& options, int repeats,
                  const std::function<void(const std::string&)>& show) {
  const Clock::time_point start = Clock::now();
  Plan plan = plan_judging(options);
  plan.rules.invalid = true;
  Supervisor supervisor(plan);
  Tally tally(plan);
  FuzzResult result{.tier = "replay",
                    .strict = options.allowances.strict,
                    .allowed = allowed_names(options.allowances)};

  for (const Case& spec : cases) {
    show(describe_case(plan, spec));
    Record record{.op = spec.op, .features = features_of(spec)};
    bool judged = false;
    for (record.kernel = 0; record.kernel < std::ssize(plan.kernels); ++record.kernel) {
      const KernelClaims& kernel = plan.kernels[record.kernel];
      if (!kernel.ops.contains(spec.op->name)) continue;
      const auto diagnosis = run_until_failure(supervisor, spec, record.kernel, repeats);
      if (!diagnosis) break;
      const Outcome& outcome = diagnosis->outcome;
      show(fmt::format("\n{}: {}\n{}", kernel.spec, describe_status(plan, spec, outcome),
                       outcome.table));
      record.summary = outcome.summary;
      judged = tally.add(record, Stream::Source::Corpus) || judged;
      if (outcome.is_new_failure()) {
        result.failures.push_back(
            describe_failure(plan, {record.kernel, spec, outcome, 1}, *diagnosis, options.program));
      }
    }
    if (judged) tally.add_case(record);
    show("\n");
  }
  tally.write(result);
  result.seconds = Seconds(Clock::now() - start).count();
  return result;
}

}  // namespace assay::fuzz
