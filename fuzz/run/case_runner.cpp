#include "fuzz/run/case_runner.hpp"

#include <fmt/format.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>

#include "fuzz/run/batch_rows.hpp"
#include "fuzz/run/crash_stack.hpp"
#include "fuzz/run/guard_fault.hpp"
#include "fuzz/run/known_entries.hpp"
#include "fuzz/run/overlap.hpp"
#include "fuzz/run/result_bits.hpp"
#include "fuzz/run/table.hpp"
#include "harness/case/in_place.hpp"
#include "harness/case/traverse.hpp"
#include "harness/edit/values.hpp"
#include "harness/known/traits.hpp"
#include "harness/op/problem.hpp"
#include "harness/verdict/pieces.hpp"
#include "system/float_mode.hpp"
#include "system/threads.hpp"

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
  int configs = 1;  ///< The most that its Interpreter has reported for this case.
};

namespace {

constexpr std::string_view kDisputed = "disputed";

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

/// A shipped op promises that bad input leaves its in-place operands as they were.
std::optional<std::string> find_change_despite_error(const Call& call) {
  const Case& test_case = *call.test_case;
  if (test_case.op->is_declared) return std::nullopt;
  for (std::size_t i = count_returned(test_case); i < call.outputs.size(); ++i) {
    const std::size_t input = source_of_copy(test_case, i);
    if (dense_bytes(call.inputs[input]) != dense_bytes(call.outputs[i]))
      return fmt::format("refused the call, but changed {}", operand_label(test_case, input));
  }
  return std::nullopt;
}

/// Writes the fault's message into `activity` for the supervisor, and ends the worker.
[[noreturn]] void give_up(Activity& activity, const FatalFault& fault) {
  activity.fatal_kind = fault.kind();
  std::string_view(fault.what()).copy(activity.fatal_fault.data(), activity.fatal_fault.size());
  _exit(1);
}

}  // namespace

CaseRunner::CaseRunner(const Kernels& kernels, const Rules& rules, Activity& activity)
    : kernels_(kernels), rules_(rules), activity_(activity), waits_for_threads_(kernels.size()) {
  record_fatal_stacks(activity);
  explain_guard_faults(&workspace_, activity.guard_fault);
}

CaseRunner::~CaseRunner() { explain_guard_faults(nullptr, {}); }

std::vector<Outcome> CaseRunner::run_case(const Case& test_case, std::span<const int> kernels,
                                          RunMode run_mode, bool with_table) {
  run_earlier_calls(test_case, kernels);
  // They set the limits on a call's time and memory, so a problem's weights count too.
  const std::int64_t elements = count_elements(test_case) + hidden_bytes(test_case) / 64;
  activity_.elements.store(elements, std::memory_order_relaxed);
  std::vector<KernelRun> runs;
  runs.reserve(kernels.size());
  for (const int kernel : kernels) runs.push_back({kernel});

  const bool repeats = run_mode == RunMode::Thorough && !is_too_large_to_judge(test_case);
  const Placement placement = run_mode == RunMode::AtStart ? Placement::AtStart : Placement::AtEnd;
  run_pass(test_case,
           {.placement = placement,
            .threads = 2,
            .compares_bits = repeats || rules_.same_bits.deterministic,
            .with_table = with_table},
           runs);
  for (KernelRun& run : runs) run_other_configs(test_case, placement, with_table, run);
  for (int left = repeats ? 3 : 1; rules_.same_bits.deterministic && left > 0; --left) {
    run_pass(test_case,
             {.placement = Placement::AtEnd,
              .threads = 2,
              .compares_bits = true,
              .with_table = with_table,
              .remark = "on a repeat of the same call"},
             runs);
  }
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

void CaseRunner::run_other_configs(const Case& test_case, Placement placement, bool with_table,
                                   KernelRun& run) {
  Interpreter* const interpreter = kernels_[run.kernel]->interpreter();
  if (interpreter == nullptr || run.configs == 1) return;
  std::vector<KernelRun> alone{std::move(run)};
  for (int config = 1; config < alone.front().configs; ++config) {
    interpreter->next_config = config;
    run_pass(test_case, {.placement = placement, .threads = 2, .with_table = with_table}, alone);
  }
  interpreter->next_config = 0;
  run = std::move(alone.front());
}

void CaseRunner::enter_kernel(int kernel) {
  static const int own_process = getpid();
  activity_.kernel = kernel;
  activity_.process = kernels_[kernel]->other_process().value_or(own_process);
  activity_.enter(Phase::Running);
}

void CaseRunner::run_earlier_calls(const Case& test_case, std::span<const int> kernels) {
  for (const Case& earlier : test_case.earlier) {
    activity_.elements = count_elements(earlier);
    activity_.covering = {};
    for (const int kernel : kernels) {
      const std::optional<Support> support = kernels_[kernel]->support(*earlier.op);
      if (!support || why_unsupported(*support, earlier)) continue;
      activity_.enter(Phase::Preparing);
      const Call& call = workspace_.load_for_kernel(earlier);
      const SavedFloatMode mode;
      omp_set_num_threads(2);
      enter_kernel(kernel);
      try {
        kernels_[kernel]->prepare(call).run();
      } catch (const FatalFault& fault) {
        give_up(activity_, fault);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        // Only the last call is judged. An error may be just what leaves a bad state behind.
      }
    }
  }
}

void CaseRunner::run_pass(const Case& test_case, const Pass& pass, std::vector<KernelRun>& runs) {
  const auto is_running = [](const KernelRun& s) {
    return s.outcome.summary.status == Status::Passed;
  };
  if (std::ranges::none_of(runs, is_running)) return;
  activity_.enter(Phase::Preparing);
  activity_.after_refill = pass.refill;
  const Call& given = workspace_.load_for_kernel(test_case, pass.placement);
  const Call& call = has_claimed_layout(test_case) ? plain_.load(test_case) : given;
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
      run_kernel(pass, validity.error.empty() ? validity.name : validity.error, call, judge, run);
      if (outcome.failed() && outcome.finding.kind == FailureKind::Memory) {
        workspace_.load_for_kernel(test_case, pass.placement);
      } else if (&run != &runs.back()) {
        workspace_.reset_outputs();
      }
    }
  }
}

bool CaseRunner::writes_late(int kernel, Outcome& outcome) {
  // Some thread pools start new threads whenever their size changes, and each wait takes time.
  constexpr int kMostWaits = 3;
  constexpr std::chrono::milliseconds kLongestWait{300};
  if (waits_for_threads_[kernel] >= kMostWaits ||
      is_too_large_to_judge(*workspace_.call().test_case))
    return false;
  ++waits_for_threads_[kernel];
  const std::vector<TensorView> outputs = workspace_.call().results();
  const std::uint64_t at_return = digest_of(outputs);
  if (!wait_for_idle_threads(activity_.process, kLongestWait)) {
    const std::string& spec = kernels_[kernel]->spec();
    outcome.notes["thread of " + spec] = spec +
                                         " has left a thread busy for over 0.3 s. If that touches "
                                         "an operand later, another call may get the blame.";
  }
  return digest_of(outputs) != at_return;
}

void CaseRunner::run_kernel(const Pass& pass, const std::string& validity, const Call& call,
                            Judge& judge, KernelRun& run) {
  Kernel& kernel = *kernels_[run.kernel];
  Outcome& outcome = run.outcome;
  activity_.covering = covering_entries(rules_.known, kernel, call);

  omp_set_num_threads(pass.threads);
  enter_kernel(run.kernel);
  const int threads_before = kernel.is_own() ? 0 : count_threads(activity_.process);
  PreparedCall prepared;
  std::optional<std::vector<TensorView>> results;
  std::string explanation;
  try {
    const SavedFloatMode mode;
    prepared = kernel.prepare(workspace_.call());
    if (call.test_case->calls == Calls::Single) {
      prepared.run();
    } else {
      run_overlapped(kernel, prepared, workspace_, spare_);
    }
    results = prepared.results();
    if (pass.with_table && pass.remark.empty() && prepared.explain)
      explanation = prepared.explain();
    if (mode.has_other_rounding()) {
      fail(outcome, {FailureKind::Error, "left another rounding mode set when it returned"});
    } else if (mode.has_begun_flushing() && !rules_.allowances.ftz) {
      fail(outcome, {FailureKind::Error,
                     "left flush-to-zero on when it returned. This case passes with --allow ftz"});
    }
  } catch (const Declined& declined) {
    if (pass.remark.empty()) set_aside(outcome, Status::Declined, declined.what());
  } catch (const FatalFault& fault) {
    give_up(activity_, fault);
  } catch (const DefinitionError&) {
    throw;
  } catch (const std::exception& error) {
    if (validity.empty()) fail(outcome, {FailureKind::Error, error.what()});
  }
  if (outcome.failed()) results.reset();
  omp_set_num_threads(1);
  activity_.enter(Phase::Checking);
  if (!kernel.is_own() && count_threads(activity_.process) > threads_before &&
      writes_late(run.kernel, outcome)) {
    give_up(activity_,
            {FailureKind::Memory,
             "left a thread running, which wrote an output after the call had returned"});
  }

  auto stray_write = workspace_.find_stray_write();
  if (!stray_write && !results && call.test_case->expect_error)
    stray_write = find_change_despite_error(workspace_.call());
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
    check_results(pass, call, judge, *results, run);
    if (rules_.same_bits.batch_invariant && pass.remark.empty() && !outcome.failed() &&
        !results->empty())
      check_rows_alone(call, results->front(), run);
    outcome.table += explanation;
  }

  if (const Interpreter* const interpreter = kernel.interpreter()) {
    run.configs = std::max(run.configs, interpreter->configs);
    if (outcome.failed() && !interpreter->config.empty())
      outcome.finding.message += ", with " + interpreter->config;
  }
  if (pass.remark.empty() || outcome.failed()) outcome.summary.covering = activity_.covering;
  if (!outcome.failed()) return;
  outcome.after_refill = pass.refill;
  if (!pass.remark.empty()) outcome.finding.message += fmt::format(", {}", pass.remark);
  match_known(rules_.known, outcome);
  // After a stray write, the inputs are no longer the case's.
  if (!stray_write && outcome.is_new_failure() && needs_oracle(*call.test_case))
    outcome.has_nonfinite = traits_of(call).at("nonfinite") != 0;
}

void CaseRunner::check_rows_alone(const Call& call, const TensorView& result, KernelRun& run) {
  Kernel& kernel = *kernels_[run.kernel];
  if (is_too_large_to_judge(*call.test_case) || kernel.differentiates(*call.test_case->op)) return;
  const SavedFloatMode mode;
  omp_set_num_threads(2);
  activity_.enter(Phase::Running);
  try {
    RowCheck check = compare_rows_alone(kernel, call, result, rules_.where, spare_);
    run.outcome.summary.has_row_alone = check.has_compared;
    run.outcome.is_about_bits = check.finding.has_value();
    if (check.finding) fail(run.outcome, std::move(*check.finding));
  } catch (const FatalFault& fault) {
    give_up(activity_, fault);
  } catch (const DefinitionError&) {
    throw;
  } catch (const std::exception& error) {
    fail(run.outcome, {FailureKind::Error, std::string(error.what()) + ", on a part of the batch"});
    run.outcome.is_about_bits = true;
  }
  omp_set_num_threads(1);
  activity_.enter(Phase::Checking);
}

void CaseRunner::check_results(const Pass& pass, const Call& call, Judge& judge,
                               const std::vector<TensorView>& results, KernelRun& run) {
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
    outcome.notes.merge(verdict.notes);
  }
  if (pass.with_table && is_judged_whole(*call.test_case) &&
      (verdict.finding || pass.remark.empty())) {
    outcome.table = tabulate(call, judge.expectation_for(kernel), results, verdict);
  }
  outcome.worst_output = verdict.worst_output;
  outcome.worst_position = verdict.worst_position;
  if (verdict.finding) return fail(outcome, std::move(*verdict.finding));
  outcome.summary.worst_error_share =
      std::max(outcome.summary.worst_error_share, verdict.worst_error_share);

  // Only assay's own kernels promise the same bits for any number of threads.
  const bool is_asked = rules_.same_bits.deterministic && pass.threads == 2;
  if (!pass.compares_bits || !(kernel.is_own() || is_asked)) return;
  std::vector<std::optional<TensorView>> comparable(results.begin(), results.end());
  if (!kernel.is_own()) call.test_case->op->keep_comparable(call, comparable);
  std::vector<TensorView> specified;
  for (const std::optional<TensorView>& result : comparable) {
    if (result) specified.push_back(*result);
  }
  const std::uint64_t digest = digest_of(specified);
  if (run.digest.value_or(digest) != digest) {
    fail(outcome, {FailureKind::Value, "the result is within its bounds, but has other bits"});
    outcome.is_about_bits = true;
  }
  run.digest = digest;
}

}  // namespace assay::fuzz
