#include "fuzz/shrink/triage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "fuzz/snippet.hpp"
#include "harness/case/case_text.hpp"
#include "harness/kernels/replay_command.hpp"

namespace assay::fuzz {
namespace {

constexpr const char* kOracleName = "oracle";

using Family = std::tuple<int, const OpDefinition*, FailureKind>;

Family family_of(int kernel, const Case& spec, const Outcome& outcome) {
  return {kernel, spec.op, outcome.finding.kind};
}

struct Group {
  const Suspect* suspect;
  Diagnosis diagnosis;
  std::set<DType> dtypes;
  std::int64_t occurrences = 0;

  Family family() const { return family_of(suspect->kernel, diagnosis.spec, diagnosis.outcome); }
};

/// The smallest of each family first, so that every kind of fault gets its turn before any gets
/// two. Returns them with the number of families.
std::pair<std::vector<const Suspect*>, std::size_t> by_priority(
    const std::vector<Suspect>& suspects) {
  std::map<Family, int> seen;
  std::vector<std::pair<int, const Suspect*>> ranked;
  ranked.reserve(suspects.size());
  for (const Suspect& suspect : suspects) {
    ranked.emplace_back(seen[family_of(suspect.kernel, suspect.spec, suspect.outcome)]++, &suspect);
  }
  std::ranges::sort(ranked);
  std::vector<const Suspect*> ordered;
  ordered.reserve(ranked.size());
  for (const auto& [rank, suspect] : ranked) ordered.push_back(suspect);
  return {ordered, seen.size()};
}

bool is_better(const Diagnosis& a, const Diagnosis& b) {
  const auto cost = [](const Diagnosis& d) {
    return std::tuple(!d.complete, d.flaky, count_elements(d.spec), to_string(d.spec).size());
  };
  return cost(a) < cost(b);
}

void add_to_groups(std::vector<Group>& groups, const Suspect& suspect, Diagnosis diagnosis) {
  const Family family = family_of(suspect.kernel, diagnosis.spec, diagnosis.outcome);
  // One that could not be shrunk shows nothing that sets it apart from its family.
  auto group = std::ranges::find_if(groups, [&](const Group& other) {
    return other.family() == family && (!diagnosis.complete || !other.diagnosis.complete ||
                                        other.diagnosis.identity == diagnosis.identity);
  });
  if (group == groups.end()) {
    group = groups.insert(group, {&suspect, std::move(diagnosis)});
  } else if (is_better(diagnosis, group->diagnosis)) {
    group->suspect = &suspect;
    group->diagnosis = std::move(diagnosis);
  }
  group->dtypes.insert(suspect.spec.dtype());
  group->occurrences += suspect.occurrences;
}

std::string replay_line(const Plan& plan, const Failure& failure, const std::string& program) {
  std::string line = replay_command(program, failure.shrunk_case,
                                    failure.kernel == kOracleName ? "" : failure.kernel,
                                    plan.kernel_options, plan.rules.allowances);
  if (plan.timeout) line += fmt::format(" --timeout {}s", *plan.timeout);
  return failure.flaky ? line + " --repeat 1000" : line;
}

}  // namespace

Failure describe_failure(const Plan& plan, const Suspect& suspect, const Diagnosis& diagnosis,
                         const std::string& program) {
  Failure failure{
      .kernel = suspect.kernel == kOracle ? kOracleName : plan.kernels[suspect.kernel].spec,
      .op = suspect.spec.op->name,
      .dtypes = {std::string(name_of(suspect.spec.dtype()))},
      .finding = diagnosis.outcome.finding,
      .shrunk_case = to_string(diagnosis.spec),
      .original_case = to_string(suspect.spec),
      .needs = diagnosis.needs,
      .snippet = pytorch_snippet(diagnosis.spec),
      .occurrences = suspect.occurrences,
      .flaky = diagnosis.flaky};
  failure.replay = replay_line(plan, failure, program);
  return failure;
}

std::vector<Failure> triage(const Plan& plan, const std::vector<Suspect>& suspects,
                            Clock::time_point deadline, const std::string& program,
                            const std::function<void(std::size_t left)>& on_step) {
  Supervisor supervisor(plan);
  std::vector<Group> groups;
  const auto [ordered, families] = by_priority(suspects);
  for (std::size_t i = 0; i < ordered.size(); ++i) {
    const Suspect& suspect = *ordered[i];
    on_step(ordered.size() - i);
    // Most take a fraction of their share, so each may have more than an even one.
    const Clock::time_point now = Clock::now();
    const std::size_t rivals = i < families ? families - i : 2;
    const Clock::time_point end = now + (deadline - now) * 2 / (rivals + 1);
    // A hang takes seconds to confirm, so only one of each family is.
    const bool is_worth_it =
        i < families || (!suspect.outcome.hit_limit && end - now > Seconds(0.5));
    add_to_groups(groups, suspect,
                  is_worth_it ? investigate(suspect, supervisor, end)
                              : Diagnosis{suspect.spec, suspect.outcome});
  }

  std::ranges::stable_sort(groups, {}, &Group::family);
  std::vector<Failure> failures;
  for (const Group& group : groups) {
    Failure& failure =
        failures.emplace_back(describe_failure(plan, *group.suspect, group.diagnosis, program));
    failure.occurrences = group.occurrences;
    failure.dtypes.clear();
    for (const DType dtype : group.dtypes) failure.dtypes.emplace_back(name_of(dtype));
  }
  return failures;
}

}  // namespace assay::fuzz
