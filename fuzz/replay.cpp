#include "fuzz/replay.hpp"

#include <fmt/format.h>

#include "fuzz/configure.hpp"
#include "fuzz/run/table.hpp"
#include "fuzz/search/tally.hpp"
#include "fuzz/shrink/triage.hpp"
#include "harness/case/case_text.hpp"
#include "harness/op/problem.hpp"
#include "system/usage_error.hpp"

namespace assay::fuzz {
namespace {

std::string describe_case(const SearchConfig& config, const Case& test_case) {
  if (const std::int64_t bytes = bytes_needed(test_case) + hidden_bytes(test_case);
      bytes > config.memory_budget) {
    throw UsageError(fmt::format("the case needs {} MiB, and the budget is {} MiB. Raise --memory.",
                                 bytes >> 20, config.memory_budget >> 20));
  }
  Workspace workspace;
  return fmt::format("{}\n{}", to_string(test_case), list_inputs(workspace.load(test_case)));
}

std::string describe_status(const SearchConfig& config, const Case& test_case,
                            const Outcome& outcome) {
  if (outcome.summary.status == Status::Declined) return "declined: " + outcome.finding.message;
  if (outcome.summary.has_warning && !outcome.failed()) {
    return "disagrees, but an input has special values. To fail on that, add --special-values fail";
  }
  if (!outcome.failed())
    return test_case.expect_error ? "passed, with an error as expected" : "passed";
  const std::string_view kind = name_of(outcome.finding.kind);
  if (outcome.is_new_failure()) return fmt::format("failed ({})", kind);
  return fmt::format("known failure ({}): {}", kind,
                     config.rules.known[outcome.summary.known].reason);
}

/// The first run that does not pass, or the last. Nothing after a signal.
std::optional<Diagnosis> run_until_failure(Supervisor& supervisor, const Case& test_case,
                                           int kernel, int repeats) {
  supervisor.restart();
  for (int run = 1;; ++run) {
    const auto outcome = supervisor.run_case(test_case, kernel, Clock::time_point::max(), run - 1,
                                             RunMode::Thorough, true);
    if (!outcome) return std::nullopt;
    if (outcome->summary.status == Status::Malformed) throw UsageError(outcome->finding.message);
    if (run >= repeats || outcome->summary.status != Status::Passed) {
      return Diagnosis{.test_case = test_case, .outcome = *outcome, .flaky = run > 1};
    }
  }
}

}  // namespace

FuzzResult replay(const std::vector<Case>& cases, const JudgingOptions& options,
                  const ReplayOptions& replaying) {
  const auto& show = replaying.show;
  const Clock::time_point start = Clock::now();
  SearchConfig config = configure_judging(options);
  config.rules.invalid = true;
  config.console = replaying.show_kernel_output;
  config.under_gdb = replaying.under_gdb;
  if (replaying.under_gdb &&
      (cases.size() > 1 || config.kernels.size() > 1 || replaying.repeats > 1))
    throw UsageError("--gdb takes one case, one --kernel and no --repeat.");
  std::vector<const Op*> ops;
  std::ranges::transform(cases, std::back_inserter(ops), &Case::op);
  config.rules.where.check_for(ops);
  Supervisor supervisor(config);
  Tally tally(config);
  FuzzResult result{.tier = "replay",
                    .strict = options.allowances.strict,
                    .allowed = allowed_names(options.allowances),
                    .notes = config.notes};

  for (const Case& test_case : cases) {
    show(describe_case(config, test_case));
    Record record{.op = test_case.op, .features = coverage_key_of(test_case)};
    bool judged = false;
    for (record.kernel = 0; record.kernel < std::ssize(config.kernels); ++record.kernel) {
      const KernelClaims& kernel = config.kernels[record.kernel];
      if (!kernel.ops.contains(test_case.op->name)) continue;
      auto diagnosis = run_until_failure(supervisor, test_case, record.kernel, replaying.repeats);
      if (!diagnosis) break;
      const Outcome& outcome = diagnosis->outcome;
      show(fmt::format("\n{}: {}\n{}", kernel.spec, describe_status(config, test_case, outcome),
                       outcome.table));
      for (const auto& [key, text] : outcome.notes) show("note: " + text + "\n");
      record.summary = outcome.summary;
      judged = tally.add(record, CaseStream::Source::Corpus) || judged;
      if (outcome.is_new_failure()) {
        diagnosis->test =
            supervisor.write_test(test_case, record.kernel, outcome, Clock::time_point::max());
        result.failures.push_back(describe_failure(config, {record.kernel, test_case, outcome, 1},
                                                   *diagnosis, options.program));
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
