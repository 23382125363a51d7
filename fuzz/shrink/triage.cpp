#include "fuzz/shrink/triage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "fuzz/run/crash_stack.hpp"
#include "fuzz/snippet.hpp"
#include "harness/case/case_text.hpp"
#include "harness/kernel/replay_command.hpp"
#include "harness/known/traits.hpp"
#include "harness/op/problem.hpp"

namespace assay::fuzz {
namespace {

constexpr std::chrono::milliseconds kTimeForTests{1500};

using FailureClass = std::tuple<int, OpKey, FailureKind>;

FailureClass class_of(int kernel, const Case& test_case, const Outcome& outcome) {
  return {kernel, test_case.op, outcome.finding.kind};
}

struct Group {
  const FailingCase* failing;
  Diagnosis diagnosis;
  std::set<DType> dtypes;
  std::int64_t occurrences = 0;
  std::set<FailureKind> kinds;
  TraitRanges traits;

  FailureClass failure_class() const {
    return class_of(failing->kernel, diagnosis.test_case, diagnosis.outcome);
  }
};

/// Orders the smallest case of each class first, so that every class is shrunk once before any is
/// shrunk twice. Also returns the number of classes.
std::pair<std::vector<const FailingCase*>, std::size_t> by_priority(
    const std::vector<FailingCase>& failing_cases) {
  std::map<FailureClass, int> seen;
  std::vector<std::pair<int, const FailingCase*>> ranked;
  ranked.reserve(failing_cases.size());
  for (const FailingCase& failing : failing_cases) {
    const int rank = seen[class_of(failing.kernel, failing.test_case, failing.outcome)]++;
    // A failure at a problem's own sizes is the one that its answer cannot dispute.
    ranked.emplace_back(has_own_sizes(failing.test_case) ? -1 : rank, &failing);
  }
  std::ranges::sort(ranked);
  std::vector<const FailingCase*> ordered;
  ordered.reserve(ranked.size());
  for (const auto& [rank, failing] : ranked) ordered.push_back(failing);
  return {ordered, seen.size()};
}

bool is_better(const Diagnosis& a, const Diagnosis& b) {
  const auto cost = [](const Diagnosis& d) {
    return std::tuple(!d.complete, d.flaky, count_elements(d.test_case),
                      to_string(d.test_case).size());
  };
  return cost(a) < cost(b);
}

void add_to_groups(std::vector<Group>& groups, const FailingCase& failing, Diagnosis diagnosis) {
  const FailureClass failure_class =
      class_of(failing.kernel, diagnosis.test_case, diagnosis.outcome);
  // A case that could not be shrunk joins any group of its class, since nothing sets it apart.
  auto group = std::ranges::find_if(groups, [&](const Group& other) {
    return other.failure_class() == failure_class &&
           (!diagnosis.complete || !other.diagnosis.complete ||
            other.diagnosis.identity == diagnosis.identity);
  });
  if (group == groups.end()) {
    group = groups.insert(group, {&failing, std::move(diagnosis)});
  } else if (is_better(diagnosis, group->diagnosis)) {
    group->failing = &failing;
    group->diagnosis = std::move(diagnosis);
  }
  group->dtypes.insert(failing.test_case.dtype());
  group->occurrences += failing.occurrences;
  group->kinds.insert({failing.outcome.finding.kind, std::get<FailureKind>(failure_class)});
  group->traits.add(failing.traits);
}

/// The needs of a fault as conditions of a known failure, as far as all its cases meet them.
std::vector<std::string> conditions_for(const Diagnosis& diagnosis, TraitRanges ranges) {
  ranges.add(diagnosis.test_case, diagnosis.outcome);
  std::vector<NeededTrait> traits = diagnosis.traits;
  traits.insert(traits.end(), {{"invalid"}, {"invalid." + diagnosis.outcome.validity}});
  const std::vector<std::string> names = trait_names(*diagnosis.test_case.op);
  std::set<std::string> conditions;
  for (const NeededTrait& trait : traits) {
    const std::optional<std::string> condition = ranges.condition_on(trait);
    if (condition && std::ranges::count(names, trait.name) > 0) conditions.insert(*condition);
  }
  return {conditions.begin(), conditions.end()};
}

std::string replay_line(const SearchConfig& config, const Failure& failure,
                        const std::string& program) {
  std::string line = replay_command(
      program, failure.shrunk_case, failure.kernel == kOracleName ? "" : failure.kernel,
      config.kernel_options, config.rules.allowances, config.registry->backends);
  if (config.rules.same_bits.deterministic) line += " --deterministic";
  if (config.rules.same_bits.batch_invariant) line += " --batch-invariant";
  if (config.timeout) line += fmt::format(" --timeout {}s", *config.timeout);
  return failure.flaky ? line + " --repeat 1000" : line;
}

}  // namespace

Failure describe_failure(const SearchConfig& config, const FailingCase& failing,
                         const Diagnosis& diagnosis, const std::string& program) {
  Failure failure{
      .kernel = failing.kernel == kOracle ? kOracleName : config.kernels[failing.kernel].spec,
      .op = failing.test_case.op->name,
      .dtypes = {std::string(name_of(failing.test_case.dtype()))},
      .finding = diagnosis.outcome.finding,
      .shrunk_case = to_string(diagnosis.test_case),
      .original_case = to_string(failing.test_case),
      .needs = diagnosis.needs,
      .snippet = pytorch_snippet(diagnosis.test_case),
      .occurrences = failing.occurrences,
      .flaky = diagnosis.flaky,
      .test = diagnosis.test,
      .kinds = {std::string(name_of(diagnosis.outcome.finding.kind))},
      .when = conditions_for(diagnosis, failing.traits)};
  failure.finding.message += describe_stack(diagnosis.outcome.stack);
  failure.replay = replay_line(config, failure, program);
  return failure;
}

std::vector<Failure> triage(const SearchConfig& config,
                            const std::vector<FailingCase>& failing_cases,
                            Clock::time_point deadline, const std::string& program,
                            const std::function<void(std::size_t left)>& on_step) {
  Supervisor supervisor(config);
  std::vector<Group> groups;
  const auto [ordered, classes] = by_priority(failing_cases);
  for (std::size_t i = 0; i < ordered.size(); ++i) {
    const FailingCase& failing = *ordered[i];
    on_step(ordered.size() - i);
    // Most cases finish early, so each may use more than an even share of the time.
    const Clock::time_point now = Clock::now();
    const std::size_t rivals = i < classes ? classes - i : 2;
    const Clock::time_point end = now + (deadline - now) * 2 / (rivals + 1);
    // A hang takes seconds to confirm, so only one hang of each class is investigated.
    const bool is_worth_it =
        i < classes || (!failing.outcome.hit_limit && end - now > Seconds(0.5));
    add_to_groups(groups, failing,
                  is_worth_it ? investigate(failing, supervisor, end)
                              : Diagnosis{failing.test_case, failing.outcome});
  }

  std::ranges::stable_sort(groups, {}, &Group::failure_class);
  std::vector<Failure> failures;
  for (Group& group : groups) {
    if (group.failing->kernel != kOracle) {
      Diagnosis& diagnosis = group.diagnosis;
      diagnosis.test = supervisor.write_test(diagnosis.test_case, group.failing->kernel,
                                             diagnosis.outcome, deadline + kTimeForTests);
    }
    Failure& failure =
        failures.emplace_back(describe_failure(config, *group.failing, group.diagnosis, program));
    failure.occurrences = group.occurrences;
    failure.dtypes.clear();
    for (const DType dtype : group.dtypes) failure.dtypes.emplace_back(name_of(dtype));
    failure.kinds.clear();
    for (const FailureKind kind : group.kinds) failure.kinds.emplace_back(name_of(kind));
    failure.when = conditions_for(group.diagnosis, group.traits);
  }
  return failures;
}

}  // namespace assay::fuzz
