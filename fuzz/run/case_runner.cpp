#include "fuzz/run/case_runner.hpp"

#include <fmt/format.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "fuzz/run/guard_fault.hpp"
#include "fuzz/run/known_entries.hpp"
#include "fuzz/run/table.hpp"
#include "harness/case/traverse.hpp"
#include "harness/edit/values.hpp"
#include "harness/verdict/pieces.hpp"

namespace assay::fuzz {

struct CaseRunner::Pass {
  Placement placement;
  int threads;
  bool refill = false;
  bool compares_bits = false;
  bool with_table = false;
  std::string_view remark;  ///< How it differs from the first pass, for a failure's message.
};

struct CaseRunner::KernelRun {
  int kernel;
  Outcome outcome;
  std::optional<std::uint64_t> digest;  ///< Of the results of the first pass.
};

namespace {

constexpr std::string_view kDisputed = "disputed";

/// Equal for results that have the same bits, apart from the payloads of NaNs.
std::uint64_t digest_of(const std::vector<TensorView>& results) {
  std::uint64_t digest = 0;
  for (const TensorView& result : results) {
    for_each_element(result, [&](const void* element) {
      const bool is_nan = is_float(result.dtype) && std::isnan(load_real(result.dtype, element));
      digest =
          (digest ^ (is_nan ? 1 : load_bits(size_of(result.dtype), element))) * 0x9E3779B97F4A7C15U;
      digest ^= digest >> 32;
    });
  }
  return digest;
}

struct Validity {
  std::string name;
  std::string error;
};

Validity validity_of(const Call& call) {
  if (const auto error = find_invalid(call)) return {std::string(error->argument()), error->what()};
  return {call.test_case->op->is_disputed(call) ? std::string(kDisputed) : ""};
}

bool is_judged_whole(const Case& test_case) {
  return !is_too_large_to_judge(test_case) && !split_for_oracle(test_case);
}

bool needs_oracle(const Case& test_case) {
  return !test_case.expect_error && is_judged_whole(test_case);
}

void fail(Outcome& outcome, Finding finding) {
  outcome.summary.status = Status::Failed;
  outcome.finding = std::move(finding);
}

void set_aside(Outcome& outcome, Status status, std::string reason) {
  outcome.summary.status = status;
  outcome.finding.message = std::move(reason);
}

/// Writes the fault's message into `activity` for the supervisor, and ends the worker.
[[noreturn]] void give_up(Activity& activity, const FatalFault& fault) {
  activity.fatal_kind = fault.kind();
  std::string_view(fault.what()).copy(activity.fatal_fault.data(), activity.fatal_fault.size());
  _exit(1);
}

}  // namespace

CaseRunner::CaseRunner(const Kernels& kernels, const Rules& rules, Activity& activity)
    : kernels_(kernels), rules_(rules), activity_(activity) {
  explain_guard_faults(&workspace_, activity.guard_fault);
}

CaseRunner::~CaseRunner() { explain_guard_faults(nullptr, {}); }

std::vector<Outcome> CaseRunner::run_case(const Case& test_case, std::span<const int> kernels,
                                          RunMode run_mode, bool with_table) {
  const std::int64_t elements = count_elements(test_case);
  activity_.elements.store(elements, std::memory_order_relaxed);
  std::vector<KernelRun> runs;
  runs.reserve(kernels.size());
  for (const int kernel : kernels) runs.push_back({kernel});

  const bool repeats = run_mode == RunMode::Thorough && !is_too_large_to_judge(test_case);
  run_pass(test_case,
           {.placement = run_mode == RunMode::AtStart ? Placement::AtStart : Placement::AtEnd,
            .threads = 2,
            .compares_bits = repeats,
            .with_table = with_table},
           runs);
  if (repeats && !test_case.expect_error) {
    run_pass(with_other_values(test_case),
             {.placement = Placement::AtEnd,
              .threads = 2,
              .refill = true,
              .with_table = with_table,
              .remark = "on a second call, with other values in the same buffers"},
             runs);
  }
  // More threads than cores change the order in which threads run, and odd counts split unevenly.
  for (const int threads : {1, 5}) {
    if (!repeats) break;
    run_pass(test_case,
             {.placement = threads == 1 ? Placement::AtStart : Placement::AtEnd,
              .threads = threads,
              .compares_bits = true,
              .with_table = with_table,
              .remark = threads == 1 ? "on a repeat with 1 thread and the guard pages in front"
                                     : "on a repeat with 5 threads"},
             runs);
  }

  std::vector<Outcome> outcomes;
  outcomes.reserve(runs.size());
  for (KernelRun& run : runs) outcomes.push_back(std::move(run.outcome));
  return outcomes;
}

void CaseRunner::run_pass(const Case& test_case, const Pass& pass, std::vector<KernelRun>& runs) {
  const auto is_running = [](const KernelRun& s) {
    return s.outcome.summary.status == Status::Passed;
  };
  if (std::ranges::none_of(runs, is_running)) return;
  activity_.enter(Phase::Preparing);
  activity_.after_refill = pass.refill;
  const Call& call = workspace_.load(test_case, pass.placement);
  const Validity validity = validity_of(call);
  *fmt::format_to_n(activity_.validity.data(), activity_.validity.size() - 1, "{}", validity.name)
       .out = 0;
  const bool malformed = validity.error.empty() == test_case.expect_error;
  const std::optional<std::string> outside =
      malformed ? std::nullopt : rules_.where.why_outside(call);
  if ((malformed || outside) && pass.refill) return;

  Judge judge(call, rules_.allowances);
  for (KernelRun& run : runs) {
    if (!is_running(run)) continue;
    Outcome& outcome = run.outcome;
    const Kernel& kernel = *kernels_[run.kernel];
    if (!pass.refill) outcome.validity = validity.name;
    if (malformed) {
      set_aside(
          outcome, Status::Malformed,
          test_case.expect_error ? "the case says expect=error, but is valid" : validity.error);
    } else if (outside) {
      set_aside(outcome, Status::Declined, *outside);
    } else if (const auto reason =
                   why_unsupported(kernel.support(*test_case.op).value(), test_case)) {
      set_aside(outcome, Status::Declined, *reason);
    } else if (!validity.name.empty() && !kernel.is_own() && !rules_.invalid) {
      set_aside(outcome, Status::Skipped, "");
    } else {
      // The oracle runs first, so that its time and its faults are not blamed on the kernel. One in
      // another process runs beside the kernel, except on a worker's first case, which may be a
      // second try after a fault.
      activity_.enter(Phase::Preparing);
      omp_set_num_threads(1);
      const bool runs_beside = activity_.kernel >= 0 && runs.size() == 1;
      if (needs_oracle(test_case) && !(runs_beside && test_case.op->start_expecting(call))) {
        judge.expectation_for(kernel);
      }
      run_kernel(pass, validity.error.empty() ? validity.name : validity.error, judge, run);
      if (outcome.failed() && outcome.finding.kind == FailureKind::Memory) {
        workspace_.load(test_case, pass.placement);
      } else if (&run != &runs.back()) {
        workspace_.reset_outputs();
      }
    }
  }
}

void CaseRunner::run_kernel(const Pass& pass, const std::string& validity, Judge& judge,
                            KernelRun& run) {
  const Call& call = workspace_.call();
  Kernel& kernel = *kernels_[run.kernel];
  Outcome& outcome = run.outcome;
  activity_.kernel = run.kernel;
  activity_.covering = covering_entries(rules_.known, kernel, call);

  std::fenv_t environment;
  std::fegetenv(&environment);
  omp_set_num_threads(pass.threads);
  activity_.enter(Phase::Running);
  PreparedCall prepared;
  std::optional<std::vector<TensorView>> results;
  std::string explanation;
  try {
    prepared = kernel.prepare(call);
    prepared.run();
    results = prepared.results();
    if (pass.with_table && pass.remark.empty() && prepared.explain)
      explanation = prepared.explain();
  } catch (const Declined& declined) {
    if (pass.remark.empty()) set_aside(outcome, Status::Declined, declined.what());
  } catch (const FatalFault& fault) {
    give_up(activity_, fault);
  } catch (const DefinitionError&) {
    throw;
  } catch (const std::exception& error) {
    if (validity.empty()) fail(outcome, {FailureKind::Error, error.what()});
  }
  // A kernel may have changed the rounding or subnormal mode, which must not affect the oracle.
  std::fesetenv(&environment);
  omp_set_num_threads(1);
  activity_.enter(Phase::Checking);

  const auto stray_write = workspace_.find_stray_write();
  if (!stray_write && needs_oracle(*call.test_case)) {
    activity_.enter(Phase::Preparing);
    judge.expectation_for(kernel);
    activity_.enter(Phase::Checking);
  }
  if (stray_write) {
    fail(outcome, {FailureKind::Memory, *stray_write});
  } else if (results && call.test_case->expect_error) {
    fail(outcome, {FailureKind::AcceptedInvalid, "gave no error, though " + validity});
  } else if (results) {
    check_results(pass, judge, *results, run);
    outcome.table += explanation;
  }

  if (pass.remark.empty() || outcome.failed()) outcome.summary.covering = activity_.covering;
  if (!outcome.failed()) return;
  outcome.after_refill = pass.refill;
  if (!pass.remark.empty()) outcome.finding.message += fmt::format(", {}", pass.remark);
  match_known(rules_.known, outcome);
}

void CaseRunner::check_results(const Pass& pass, Judge& judge,
                               const std::vector<TensorView>& results, KernelRun& run) {
  const Call& call = workspace_.call();
  const Kernel& kernel = *kernels_[run.kernel];
  const bool is_too_large = is_too_large_to_judge(*call.test_case);
  Verdict verdict = is_too_large ? judge_some_pieces(call, kernel, results, rules_.allowances)
                                 : judge.judge(kernel, results);
  if (pass.with_table && !is_too_large) judge.name_allowance(kernel, results, verdict);
  Outcome& outcome = run.outcome;
  if (pass.remark.empty()) {
    outcome.summary.elements = verdict.elements;
    outcome.summary.unproven_elements = verdict.unproven_elements;
    outcome.summary.sampled_elements = verdict.sampled_elements;
    outcome.summary.has_warning = verdict.has_warning;
    outcome.notes = std::move(verdict.notes);
  }
  if (pass.with_table && is_judged_whole(*call.test_case) &&
      (verdict.finding || pass.remark.empty())) {
    outcome.table = tabulate(call, judge.expectation_for(kernel), results, verdict);
  }
  if (verdict.finding) return fail(outcome, std::move(*verdict.finding));
  outcome.summary.worst_error_share =
      std::max(outcome.summary.worst_error_share, verdict.worst_error_share);

  if (!pass.compares_bits || !kernel.is_own()) return;
  const std::uint64_t digest = digest_of(results);
  if (run.digest.value_or(digest) != digest) {
    fail(outcome, {FailureKind::Value, "the result is within its bounds, but has other bits"});
  }
  run.digest = digest;
}

}  // namespace assay::fuzz
