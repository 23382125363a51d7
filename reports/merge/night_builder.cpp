#include "reports/merge/night_builder.hpp"

#include <algorithm>
#include <ctime>

#include "reports/grades.hpp"
#include "reports/grouping.hpp"
#include "reports/merge/combine.hpp"

namespace assay::reports {
namespace {

std::time_t time_of(const std::string& started) {
  std::tm fields{};
  return strptime(started.c_str(), "%Y-%m-%dT%H:%M:%S", &fields) == nullptr ? 0 : timegm(&fields);
}

std::vector<FuzzScope> scopes_of(const Report& report) {
  std::vector<FuzzScope> scopes;
  for (const MergeSource& source : report.merge->sources) {
    if (source.fuzz) scopes.push_back(*source.fuzz);
  }
  return scopes;
}

void add_fuzz_and_sources(Report& night, const MergeInput& input) {
  const Report& report = input.report;
  const std::vector<FuzzScope> counted = scopes_of(night);
  const std::vector<FuzzScope> offered = scopes_of(report);
  const bool repeats = std::ranges::find_first_of(offered, counted) != offered.end();
  add_part(night.fuzz, report.fuzz, repeats ? add_repeated_fuzz : add_fuzz);
  if (repeats) {
    night.merge->notes.push_back("'" + input.file +
                                 "' repeats cases of another input, so only its failures count");
  }
  for (MergeSource source : report.merge->sources) {
    if (repeats) {
      source.fuzz.reset();
      source.interrupted = source.interrupted && (report.bench || report.gate);
    }
    night.merge->sources.push_back(source);
  }
}

}  // namespace

bool NightBuilder::accepts(const Report& report) const {
  constexpr std::time_t kLongestNight = std::time_t{12} * 60 * 60;
  // The times come first, because comparing rows is slow.
  return time_of(latest_->started) - time_of(report.started) < kLongestNight && fits(report);
}

void NightBuilder::add(const MergeInput& input) {
  const Report& report = input.report;
  // Of the machines that took part, the one that made the timings matters most.
  const bool has_timings = total_.bench || total_.gate;
  if (!has_timings) total_.environment = report.environment;
  if (has_timings && (report.bench || report.gate) &&
      report.environment.cpu != total_.environment.cpu) {
    notes_.push_back("'" + input.file + "' was timed on another CPU, " + report.environment.cpu);
  }
  total_.started = report.started;
  add_caveats(total_, report);
  add_part(total_.bench, report.bench, add_rows);
  add_part(total_.gate, report.gate, add_rows);
  add_part(total_.grade, report.grade, add_grades);
  members_.push_back(&input);
}

bool NightBuilder::absorb_if_continued(const NightBuilder& earlier) {
  const std::vector<FuzzScope> own = shards();
  bool has_sibling = false;
  for (const FuzzScope& scope : earlier.shards()) {
    if (std::ranges::count(own, scope) > 0) return false;
    has_sibling = has_sibling || std::ranges::count(own, scope.seed, &FuzzScope::seed) > 0;
  }
  if (!has_sibling || !fits(earlier.total_)) return false;
  for (const MergeInput* member : earlier.members_) add(*member);
  return true;
}

Report NightBuilder::build() const {
  Report night = total_;
  night.merge = MergeResult{.notes = notes_};
  // Of two attempts at the same cases, the longer includes the shorter.
  std::vector<const MergeInput*> members = members_;
  std::ranges::stable_sort(members, std::ranges::greater(), [](const MergeInput* input) {
    return input->report.fuzz ? input->report.fuzz->cases : 0;
  });
  for (const MergeInput* member : members) add_fuzz_and_sources(night, *member);

  MergeResult& merge = *night.merge;
  std::ranges::stable_sort(merge.sources, {}, &MergeSource::file);
  merge.problems = missing_shards(scopes_of(night));
  for (const MergeInput* member : members_) {
    for (const std::string& problem : member->report.merge->lasting_problems) {
      add_if_absent(merge.lasting_problems, problem);
      add_if_absent(merge.problems, problem);
    }
  }
  for (const MergeSource& source : merge.sources) {
    if (source.interrupted)
      merge.problems.push_back("the run in '" + source.file + "' was interrupted");
  }
  return night;
}

bool NightBuilder::fits(const Report& report) const {
  // A second measurement of the same rows is an earlier point of their trend.
  if (report.bench && total_.bench && covers(*total_.bench, *report.bench)) return false;
  if (report.gate && total_.gate && covers(*total_.gate, *report.gate)) return false;
  return report.environment.commit == latest_->environment.commit;
}

std::vector<FuzzScope> NightBuilder::shards() const {
  std::vector<FuzzScope> shards;
  for (const MergeInput* member : members_) {
    for (const FuzzScope& scope : scopes_of(member->report)) {
      if (!scope.shard.empty()) shards.push_back(scope);
    }
  }
  return shards;
}

}  // namespace assay::reports
