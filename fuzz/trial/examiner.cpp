#include "fuzz/trial/examiner.hpp"

#include <fmt/format.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "fuzz/edit/values.hpp"
#include "fuzz/trial/guard_fault.hpp"
#include "fuzz/trial/known_entries.hpp"
#include "fuzz/trial/pieces.hpp"
#include "fuzz/trial/table.hpp"
#include "harness/case/traverse.hpp"

namespace assay::fuzz {

struct Examiner::Pass {
  Placement placement;
  int threads;
  bool refill = false;
  bool compares_bits = false;
  bool with_table = false;
  std::string_view remark;  ///< What sets it apart from the first pass, for a failure's message.
};

struct Examiner::Subject {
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
  const auto& is_disputed = call.spec->op->is_disputed;
  return {is_disputed && is_disputed(call) ? std::string(kDisputed) : ""};
}

void fail(Outcome& outcome, Finding finding) {
  outcome.summary.status = Status::Failed;
  outcome.finding = std::move(finding);
}

void set_aside(Outcome& outcome, Status status, std::string reason) {
  outcome.summary.status = status;
  outcome.finding.message = std::move(reason);
}

/// Ends the worker, and leaves the reason where the supervisor looks for it.
[[noreturn]] void give_up(Activity& activity, const FatalFault& fault) {
  activity.fatal_kind = fault.kind();
  std::string_view(fault.what()).copy(activity.fatal_fault.data(), activity.fatal_fault.size());
  _exit(1);
}

}  // namespace

Examiner::Examiner(const Kernels& kernels, const Rules& rules, Activity& activity)
    : kernels_(kernels), rules_(rules), activity_(activity) {
  explain_guard_faults(&workspace_, activity.guard_fault);
}

Examiner::~Examiner() { explain_guard_faults(nullptr, {}); }

std::vector<Outcome> Examiner::examine(const Case& spec, std::span<const int> kernels, Depth depth,
                                       bool with_table) {
  const std::int64_t elements = count_elements(spec);
  activity_.elements.store(elements, std::memory_order_relaxed);
  std::vector<Subject> subjects;
  subjects.reserve(kernels.size());
  for (const int kernel : kernels) subjects.push_back({kernel});

  const bool repeats = depth == Depth::Thorough && !needs_pieces(spec);
  run_pass(spec,
           {.placement = depth == Depth::AtStart ? Placement::AtStart : Placement::AtEnd,
            .threads = 2,
            .compares_bits = repeats,
            .with_table = with_table},
           subjects);
  if (repeats && !spec.expect_error) {
    run_pass(with_other_values(spec),
             {.placement = Placement::AtEnd,
              .threads = 2,
              .refill = true,
              .with_table = with_table,
              .remark = "on a second call, with other values in the same buffers"},
             subjects);
  }
  // More threads than cores make a kernel's threads overtake each other, and odd counts split
  // unevenly.
  for (const int threads : {1, 5}) {
    if (!repeats) break;
    run_pass(spec,
             {.placement = threads == 1 ? Placement::AtStart : Placement::AtEnd,
              .threads = threads,
              .compares_bits = true,
              .with_table = with_table,
              .remark = threads == 1 ? "on a repeat with 1 thread and the guard pages in front"
                                     : "on a repeat with 5 threads"},
             subjects);
  }

  std::vector<Outcome> outcomes;
  outcomes.reserve(subjects.size());
  for (Subject& subject : subjects) outcomes.push_back(std::move(subject.outcome));
  return outcomes;
}

void Examiner::run_pass(const Case& spec, const Pass& pass, std::vector<Subject>& subjects) {
  const auto is_running = [](const Subject& s) {
    return s.outcome.summary.status == Status::Passed;
  };
  if (std::ranges::none_of(subjects, is_running)) return;
  activity_.enter(Phase::Preparing);
  activity_.after_refill = pass.refill;
  const Call& call = workspace_.load(spec, pass.placement);
  const Validity validity = validity_of(call);
  *fmt::format_to_n(activity_.validity.data(), activity_.validity.size() - 1, "{}", validity.name)
       .out = 0;
  const bool malformed = validity.error.empty() == spec.expect_error;
  if (malformed && pass.refill) return;

  Judge judge(call, rules_.allowances);
  for (Subject& subject : subjects) {
    if (!is_running(subject)) continue;
    Outcome& outcome = subject.outcome;
    const Kernel& kernel = *kernels_[subject.kernel];
    if (!pass.refill) outcome.validity = validity.name;
    if (malformed) {
      set_aside(outcome, Status::Malformed,
                spec.expect_error ? "the case says expect=error, but is valid" : validity.error);
    } else if (const auto misfit = find_misfit(kernel.support(*spec.op).value(), spec)) {
      set_aside(outcome, Status::Declined, *misfit);
    } else if (!validity.name.empty() && !kernel.is_own() && !rules_.invalid) {
      set_aside(outcome, Status::Skipped, "");
    } else {
      // The oracle goes first, so that its time and its faults are not put down to the kernel.
      activity_.enter(Phase::Preparing);
      omp_set_num_threads(1);
      if (!spec.expect_error && !needs_pieces(spec)) judge.expectation_for(kernel);
      run_kernel(pass, validity.error.empty() ? validity.name : validity.error, judge, subject);
      if (outcome.failed() && outcome.finding.kind == FailureKind::Memory) {
        workspace_.load(spec, pass.placement);
      } else if (&subject != &subjects.back()) {
        workspace_.reset_outputs();
      }
    }
  }
}

void Examiner::run_kernel(const Pass& pass, const std::string& validity, Judge& judge,
                          Subject& subject) {
  const Call& call = workspace_.call();
  Kernel& kernel = *kernels_[subject.kernel];
  Outcome& outcome = subject.outcome;
  activity_.kernel = subject.kernel;
  activity_.covering = covering_entries(rules_.known, kernel, call);

  std::fenv_t environment;
  std::fegetenv(&environment);
  omp_set_num_threads(pass.threads);
  activity_.enter(Phase::Running);
  Launch launch;
  std::optional<std::vector<TensorView>> results;
  std::string explanation;
  try {
    launch = kernel.prepare(call);
    launch.run();
    results = launch.results();
    if (pass.with_table && pass.remark.empty() && launch.explain) explanation = launch.explain();
  } catch (const Declined& declined) {
    if (pass.remark.empty()) set_aside(outcome, Status::Declined, declined.what());
  } catch (const FatalFault& fault) {
    give_up(activity_, fault);
  } catch (const std::exception& error) {
    if (validity.empty()) fail(outcome, {FailureKind::Error, error.what()});
  }
  // A kernel that leaves subnormals or the rounding mode changed must not sway the oracle.
  std::fesetenv(&environment);
  omp_set_num_threads(1);
  activity_.enter(Phase::Checking);

  if (const auto stray_write = workspace_.find_stray_write()) {
    fail(outcome, {FailureKind::Memory, *stray_write});
  } else if (results && call.spec->expect_error) {
    fail(outcome, {FailureKind::AcceptedInvalid, "gave no error, though " + validity});
  } else if (results) {
    check_results(pass, judge, *results, subject);
    outcome.table += explanation;
  }

  if (pass.remark.empty() || outcome.failed()) outcome.summary.covering = activity_.covering;
  if (!outcome.failed()) return;
  outcome.after_refill = pass.refill;
  if (!pass.remark.empty()) outcome.finding.message += fmt::format(", {}", pass.remark);
  match_known(rules_.known, outcome);
}

void Examiner::check_results(const Pass& pass, Judge& judge, const std::vector<TensorView>& results,
                             Subject& subject) {
  const Call& call = workspace_.call();
  const Kernel& kernel = *kernels_[subject.kernel];
  const bool in_pieces = needs_pieces(*call.spec);
  Verdict verdict = in_pieces ? judge_in_pieces(call, kernel, results, rules_.allowances)
                              : judge.judge(kernel, results);
  Outcome& outcome = subject.outcome;
  if (pass.remark.empty()) {
    outcome.summary.elements = verdict.elements;
    outcome.summary.unproven_elements = verdict.unproven_elements;
  }
  if (pass.with_table && !in_pieces && (verdict.finding || pass.remark.empty())) {
    outcome.table = tabulate(call, judge.expectation_for(kernel), results, verdict);
  }
  if (verdict.finding) return fail(outcome, std::move(*verdict.finding));
  outcome.summary.worst_error_share =
      std::max(outcome.summary.worst_error_share, verdict.worst_error_share);

  if (!pass.compares_bits || !kernel.is_own()) return;
  const std::uint64_t digest = digest_of(results);
  if (subject.digest.value_or(digest) != digest) {
    fail(outcome, {FailureKind::Value, "the result is within its bounds, but has other bits"});
  }
  subject.digest = digest;
}

}  // namespace assay::fuzz
