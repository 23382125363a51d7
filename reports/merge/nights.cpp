#include <algorithm>
#include <map>
#include <set>

#include "reports/merge.hpp"
#include "reports/merge/combine.hpp"
#include "reports/merge/night_builder.hpp"
#include "reports/text/phrases.hpp"
#include "reports/verdict.hpp"

namespace assay::reports {
namespace {

/// Makes a plain run look like a merge of itself, so that merged reports can be merged again.
void give_sources(MergeInput& input) {
  Report& report = input.report;
  if (report.merge && !report.merge->sources.empty()) return;
  MergeSource source{input.file, report.command, report.started, report.interrupted};
  if (report.fuzz) source.fuzz = scope_of(*report.fuzz);
  report.merge = MergeResult{.sources = {source}};
}

/// Drops each input whose runs are all in another, such as a file that was given twice.
std::vector<MergeInput> without_copies(std::vector<MergeInput> inputs,
                                       std::vector<std::string>& notes) {
  std::ranges::stable_sort(inputs, std::ranges::greater(), [](const MergeInput& input) {
    return input.report.merge->sources.size();
  });
  std::set<std::string> seen;
  std::vector<MergeInput> kept;
  for (MergeInput& input : inputs) {
    const std::size_t seen_before = seen.size();
    for (const MergeSource& source : input.report.merge->sources) {
      const FuzzScope scope = source.fuzz.value_or(FuzzScope{});
      seen.insert(joined({source.started, source.command, input.report.environment.commit,
                          std::to_string(scope.seed), scope.shard},
                         "\n"));
    }
    if (seen.size() > seen_before) {
      kept.push_back(std::move(input));
    } else {
      notes.push_back("'" + input.file + "' repeats another input, and counts once");
    }
  }
  return kept;
}

Night summary_of(const Report& report) {
  const Verdict verdict = verdict_of(report);
  const Environment& environment = report.environment;
  Night night{report.started,
              environment.commit,
              environment.cpu,
              environment.libtorch,
              std::string(name_of(verdict.outcome)),
              verdict.summary};
  night.gpu = environment.gpu;
  if (!report.bench) return night;
  for (const BenchRow& row : report.bench->rows) {
    for (const KernelTiming& timing : row.timings) {
      if (!timing.seconds || !timing.speedup) continue;
      night.rows.push_back(
          {row.workload, row.threads, timing.kernel, timing.seconds->value, timing.speedup->value});
    }
  }
  return night;
}

/// Latest first. The builders point into `inputs`.
std::vector<NightBuilder> split_into_nights(std::vector<MergeInput>& inputs) {
  std::ranges::stable_sort(inputs, std::ranges::greater(),
                           [](const MergeInput& input) { return input.report.started; });
  std::vector<NightBuilder> nights;
  for (const MergeInput& input : inputs) {
    const auto night = std::ranges::find_if(
        nights, [&](const NightBuilder& builder) { return builder.accepts(input.report); });
    if (night == nights.end()) {
      nights.emplace_back(input);
    } else {
      night->add(input);
    }
  }
  std::vector<NightBuilder> whole_nights;
  for (NightBuilder& night : nights) {
    if (whole_nights.empty() || !whole_nights.back().absorb_if_continued(night)) {
      whole_nights.push_back(std::move(night));
    }
  }
  return whole_nights;
}

}  // namespace

Report merge(MergeInputs inputs) {
  // By time and commit. A night's own files replace what an earlier merge recorded of it.
  std::map<std::pair<std::string, std::string>, Night> history;
  const auto record = [&](const Night& night) { history[{night.started, night.commit}] = night; };
  for (MergeInput& input : inputs.reports) {
    give_sources(input);
    const std::vector<Night>& recorded = input.report.merge->nights;
    if (!recorded.empty()) std::for_each(recorded.begin(), recorded.end() - 1, record);
  }

  std::vector<std::string> notes;
  std::vector<MergeInput> reports = without_copies(std::move(inputs.reports), notes);
  const std::vector<NightBuilder> nights = split_into_nights(reports);
  for (std::size_t i = 1; i < nights.size(); ++i) record(summary_of(nights[i].build()));

  Report latest = nights.empty() ? Report{.merge = MergeResult{}} : nights.front().build();
  MergeResult& result = *latest.merge;
  result.notes.insert(result.notes.end(), notes.begin(), notes.end());
  result.problems.insert(result.problems.end(), inputs.problems.begin(), inputs.problems.end());
  history.erase({latest.started, latest.environment.commit});
  for (auto& [key, night] : history) result.nights.push_back(std::move(night));
  result.nights.push_back(summary_of(latest));
  return latest;
}

}  // namespace assay::reports
