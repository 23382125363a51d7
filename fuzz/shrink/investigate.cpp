#include "fuzz/shrink/investigate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "fuzz/shrink/earlier_calls.hpp"
#include "fuzz/shrink/features.hpp"
#include "fuzz/shrink/shrinker.hpp"
#include "harness/case/case_text.hpp"
#include "harness/edit/layout.hpp"
#include "harness/edit/values.hpp"
#include "harness/op/problem.hpp"

namespace assay::fuzz {
namespace {

/// How often to rerun a failure that does not repeat at once.
constexpr int kFlakyTries = 12;
constexpr std::int64_t kManyElements = 10000;
/// An extent that is still this long after shrinking is mentioned in the report.
constexpr std::int64_t kNotableExtent = 8;
constexpr int kWidestGap = 256;

class Investigation {
 public:
  Investigation(const FailingCase& failing, Supervisor& supervisor, Clock::time_point deadline)
      : failing_(failing),
        kernel_(failing.kernel),
        supervisor_(supervisor),
        deadline_(deadline),
        result_{failing.test_case, failing.outcome} {}

  Diagnosis run() {
    supervisor_.set_short_limits(result_.outcome.hit_limit);
    if (reproduce()) {
      if (const Problem* const problem = as_problem(*failing_.test_case.op))
        try_own_sizes(*problem);
      const Diagnosis reproduced = result_;
      shrink_and_confirm();
      // State that earlier candidates left behind may have kept a harmless case failing.
      if (!result_.complete && !std::exchange(isolated_, true)) {
        result_ = reproduced;
        shrink_and_confirm();
      }
      shrink_earlier_calls();
      find_needs();
      explain();
    }
    return std::move(result_);
  }

 private:
  bool is_same_failure(const Outcome& outcome) const {
    const Outcome& original = result_.outcome;
    return outcome.is_new_failure() && outcome.finding.kind == original.finding.kind &&
           outcome.validity == original.validity && outcome.hit_limit == original.hit_limit;
  }

  /// The outcome of the first of several runs that fails in the same way, or else of the last.
  std::optional<Outcome> run_case(const Case& test_case, bool fresh,
                                  RunMode run_mode = RunMode::Thorough) {
    std::optional<Outcome> outcome;
    if (fresh) supervisor_.restart();
    for (int run = 0; run < (result_.flaky ? kFlakyTries : 1); ++run) {
      outcome = supervisor_.run_case(test_case, kernel_, deadline_, run, run_mode);
      if (!outcome || is_same_failure(*outcome) || outcome->summary.status > Status::Failed) break;
    }
    return outcome;
  }

  bool adopt_if_failing(const Case& test_case, const std::optional<Outcome>& outcome) {
    if (!outcome || !is_same_failure(*outcome)) return false;
    result_.test_case = test_case;
    result_.outcome = *outcome;
    return true;
  }

  bool reproduce() {
    // The other values alone may cause the failure, without the call before them.
    if (result_.outcome.after_refill) {
      const Case refilled = with_other_values(result_.test_case);
      const auto outcome = run_case(refilled, true);
      if (outcome && !outcome->after_refill) adopt_if_failing(refilled, outcome);
    }
    for (int run = 0; run < 3 && !result_.flaky; ++run) {
      const auto outcome = run_case(result_.test_case, run == 0);
      if (!outcome) return false;
      // A thorough run makes several calls, and may show the same fault as another kind first.
      if (run == 0 && outcome->is_new_failure()) result_.outcome = *outcome;
      if (run == 0 && !outcome->is_new_failure() && find_earlier_calls()) return true;
      result_.flaky = !outcome->is_new_failure();
    }
    if (result_.flaky && !adopt_if_failing(result_.test_case, run_case(result_.test_case, true)))
      return false;
    isolated_ = result_.outcome.after_refill || !result_.test_case.earlier.empty();
    return true;
  }

  /// An answer has promised only the problem's own sizes, so the report says whether those fail.
  void try_own_sizes(const Problem& problem) {
    const std::optional<bool> passes =
        problem.has_own_sizes(failing_.test_case) ? false : passes_at_own_sizes(problem);
    result_.needs.emplace_back(
        !passes   ? "at other sizes than the problem's own, which were not judged here. Check "
                    "those with --where own_sizes"
        : *passes ? "only seen at other sizes than the problem's own, where such values pass. "
                    "--where own_sizes checks only those"
                  : "also at the problem's own sizes");
    result_.identity = passes == false ? "own sizes," : "";
  }

  std::optional<bool> passes_at_own_sizes(const Problem& problem) {
    const std::optional<Case> own = problem.at_own_sizes(failing_.test_case);
    if (!own) return std::nullopt;
    // Half of the time is kept for shrinking.
    const Clock::time_point end = Clock::now() + (deadline_ - Clock::now()) / 2;
    bool has_proof = false;
    supervisor_.set_short_limits(false);
    std::optional<Outcome> outcome;
    // The bound of a long sum can hide a fault that tight values show.
    for (const Case& each : {*own, with_tight_values(*own)}) {
      outcome = supervisor_.run_case(each, kernel_, end, 0, RunMode::AtEnd);
      if (!outcome || outcome->summary.status != Status::Passed) break;
      has_proof = has_proof || outcome->summary.unproven_elements < outcome->summary.elements;
    }
    supervisor_.set_short_limits(result_.outcome.hit_limit);
    if (outcome && outcome->failed()) return false;
    return outcome && has_proof ? std::optional(true) : std::nullopt;
  }

  bool find_earlier_calls() {
    // Half of the time is kept, in case the failure turns out to be flaky.
    const Clock::time_point end = Clock::now() + (deadline_ - Clock::now()) / 2;
    Outcome last_failure;
    const auto fails = [&](const Case& candidate) -> std::optional<bool> {
      supervisor_.restart();
      const auto outcome = supervisor_.run_case(candidate, kernel_, end);
      if (!outcome) return std::nullopt;
      if (outcome->is_new_failure()) last_failure = *outcome;
      return outcome->is_new_failure();
    };
    const std::optional<Case> found = with_earlier_calls(supervisor_.config(), failing_, fails);
    if (!found) return false;
    result_ = {*found, last_failure};
    isolated_ = true;
    return true;
  }

  void shrink_earlier_calls() {
    const Clock::time_point end = deadline_;
    deadline_ -= (end - Clock::now()) / 2;
    for (std::size_t i = 0; i < result_.test_case.earlier.size(); ++i) {
      Case whole = result_.test_case;
      shrink(whole.earlier[i], [&](const Case& candidate) -> std::optional<bool> {
        whole.earlier[i] = candidate;
        const auto outcome = run_case(whole, true);
        return outcome ? std::optional(adopt_if_failing(whole, outcome)) : std::nullopt;
      });
    }
    deadline_ = end;
  }

  void shrink_and_confirm() {
    const Diagnosis start = result_;
    const Clock::time_point end = deadline_;
    // The last quarter of the time is kept for confirming and explaining the shrunk case.
    deadline_ -= (end - Clock::now()) / 4;
    // Thorough runs are slow on a large case, so use a single call if that fails too.
    RunMode run_mode = RunMode::Thorough;
    if (!start.flaky && !start.outcome.hit_limit &&
        count_elements(start.test_case) > kManyElements) {
      const auto once = run_case(start.test_case, true, RunMode::AtEnd);
      if (once && is_same_failure(*once)) run_mode = RunMode::AtEnd;
    }
    const Case shrunk = shrink(start.test_case, [&](const Case& candidate) -> std::optional<bool> {
      const auto outcome = run_case(candidate, isolated_, run_mode);
      if (!outcome) return std::nullopt;
      if (outcome->after_refill && !start.outcome.after_refill && !start.flaky) return false;
      return adopt_if_failing(candidate, outcome);
    });
    deadline_ = end;
    result_.test_case = shrunk;

    const bool had_short_limits = result_.outcome.hit_limit;
    supervisor_.set_short_limits(false);
    const auto outcome = run_case(shrunk, true);
    supervisor_.set_short_limits(had_short_limits);
    result_.complete = !outcome || adopt_if_failing(shrunk, outcome) || result_.flaky;
    if (!result_.complete) result_ = start;
  }

  /// A run with the table also names any allowance under which the case passes.
  void explain() {
    if (result_.flaky || result_.outcome.finding.kind > FailureKind::Nan) return;
    const auto outcome =
        supervisor_.run_case(result_.test_case, kernel_, deadline_, 0, RunMode::Thorough, true);
    if (outcome && is_same_failure(*outcome)) result_.outcome.finding = outcome->finding;
  }

  /// Whether the failure is gone after an edit. Nothing if the edited case cannot be run.
  std::optional<bool> passes_after(const Edit& edit) {
    Case plainer = result_.test_case;
    edit(plainer);
    if (!refit_outputs(plainer) && !plainer.expect_error) return std::nullopt;
    if (to_string(plainer) == to_string(result_.test_case)) return std::nullopt;
    const auto outcome = run_case(plainer, isolated_);
    if (!outcome || outcome->summary.status > Status::Failed) return std::nullopt;
    // Removing one fault may expose a second. A NaN in place of a wrong value is the same fault.
    const auto is_numeric = [](const Outcome& o) { return o.finding.kind <= FailureKind::Nan; };
    return !outcome->failed() || is_numeric(*outcome) != is_numeric(result_.outcome);
  }

  void find_needs() {
    const Case& test_case = result_.test_case;
    std::set<std::string> identities{result_.outcome.validity};
    for (const auto& features : {removable_features(test_case), data_features(test_case)}) {
      for (const Feature& feature : features) {
        if (passes_after(feature.remove) != true) continue;
        result_.needs.push_back(feature.need);
        identities.insert(feature.identity);
        result_.traits.push_back(feature.trait);
      }
    }
    if (!test_case.earlier.empty()) identities = {"earlier"};
    // Which of its calls shows a race, and at which size, is down to chance.
    const bool is_race = identities.contains("concurrent");
    if ((result_.outcome.after_refill && !is_race) || !test_case.earlier.empty())
      result_.needs.emplace_back("only after an earlier call");
    if (test_case.earlier.empty() && !is_race) add_size_need(identities);
    for (const std::string& identity : identities)
      result_.identity += identity.empty() ? "" : identity + ",";
  }

  /// Reports the longest extent as a need, if the failure disappears when that extent is halved.
  void add_size_need(std::set<std::string>& identities) {
    const Case& test_case = result_.test_case;
    const std::vector<Axis> axes = test_case.op->axes(test_case);
    const auto longest = std::ranges::max_element(axes, {}, &Axis::extent);
    if (longest == axes.end() || longest->extent < kNotableExtent) return;
    // Where an op's limits leave gaps between extents, the nearest one below is taken.
    const auto try_from = [&](std::int64_t& extent, std::int64_t above) -> std::optional<bool> {
      for (int left = kWidestGap; left > 0 && extent > above; --left, --extent) {
        const auto passes =
            passes_after([&](Case& target) { longest->erase(target, extent, longest->extent); });
        if (passes) return passes;
      }
      return std::nullopt;
    };
    std::int64_t failing = longest->extent, passing = failing / 2;
    if (try_from(passing, 0) != true) return;
    // Shrinking has mostly reached the threshold, so the first try is just below it.
    for (std::int64_t floor = passing, next = failing - 1; next > floor;
         next = (floor + failing) / 2) {
      std::int64_t extent = next;
      const std::optional<bool> passes = try_from(extent, floor);
      if (passes == false) failing = extent;
      if (passes == true) passing = extent;
      if (passes != false) floor = next;
    }
    result_.needs.push_back(
        Clock::now() < deadline_
            ? fmt::format("only with a long axis: {} fails, and {} passes", failing, passing)
            : "only with a long axis");
    identities.insert("long");
    // A count of elements alone would also excuse many short rows.
    for (const auto& [name, value] : extent_traits_of(test_case)) {
      if (value > 0 && value % longest->extent == 0)
        result_.traits.push_back({name, NeededTrait::Kind::Size});
    }
    if (test_case.inputs.empty()) return;
    const auto largest = std::ranges::max_element(test_case.inputs, {}, &Operand::numel);
    result_.traits.push_back({fmt::format("{}.numel", largest->name), NeededTrait::Kind::Size});
  }

  const FailingCase& failing_;
  int kernel_;
  Supervisor& supervisor_;
  Clock::time_point deadline_;
  Diagnosis result_;
  bool isolated_ = false;  ///< Each candidate gets a fresh worker.
};

}  // namespace

Diagnosis investigate(const FailingCase& failing, Supervisor& supervisor,
                      Clock::time_point deadline) {
  if (failing.kernel == kOracle) return {failing.test_case, failing.outcome};
  return Investigation(failing, supervisor, deadline).run();
}

}  // namespace assay::fuzz
