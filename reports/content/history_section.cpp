#include <algorithm>
#include <cmath>
#include <tuple>

#include "reports/content/sections.hpp"
#include "reports/grouping.hpp"
#include "reports/steps.hpp"
#include "reports/text/phrases.hpp"

namespace assay::reports {
namespace {

struct Sample {
  const Night* night;
  const NightRow* row;
};

std::string date_of(const Night& night) { return night.started.substr(0, night.started.find('T')); }

std::string commit_of(const Night& night) {
  return night.commit.empty() ? "no commit" : short_commit(night.commit);
}

/// Reasons to doubt that the commit caused the change.
std::string caveat_on(const Step& step, const Night& before, const Night& after) {
  std::vector<std::string> caveats;
  if (before.cpu != after.cpu) caveats.emplace_back("CPU changed");
  if (before.gpu != after.gpu) caveats.emplace_back("GPU changed");
  if (before.libtorch != after.libtorch) caveats.emplace_back("LibTorch changed");
  if (!after.commit.empty() && before.commit == after.commit) caveats.emplace_back("same commit");
  if (!step.confirmed) caveats.emplace_back("one night only");
  return joined(caveats);
}

/// Follows speed-ups, because they survive a change of runner much better than times do.
std::vector<Sample> samples_of(const std::vector<Night>& nights) {
  std::vector<Sample> samples;
  for (const Night& night : nights) {
    for (const NightRow& row : night.rows) {
      if (std::isnormal(row.speedup) && row.speedup > 0) samples.push_back({&night, &row});
    }
  }
  return samples;
}

/// Charts one row, and adds its changes to `changes`.
TrendChart follow(const std::vector<Sample>& series, const std::vector<Night>& nights,
                  Table& changes) {
  const NightRow& row = *series.back().row;
  TrendChart chart{.title = row.workload,
                   .subtitle = row.kernel + ", " + threads_text(row.threads),
                   .latest = times_text(row.speedup),
                   .first_date = date_of(nights.front()),
                   .last_date = date_of(nights.back())};
  std::vector<double> values;
  for (const Sample& sample : series) {
    const auto index = static_cast<double>(sample.night - nights.data());
    chart.points.push_back({index / static_cast<double>(nights.size() - 1), sample.row->speedup});
    values.push_back(sample.row->speedup);
  }

  for (const Step& step : find_steps(values)) {
    const Night& before = *series[step.index - 1].night;
    const Night& after = *series[step.index].night;
    const std::string caveat = caveat_on(step, before, after);
    const Tone direction = step.after > step.before ? Tone::Good : Tone::Bad;
    const Tone tone = caveat.empty() ? direction : Tone::Warning;
    const std::string move = times_text(step.before) + " to " + times_text(step.after);
    chart.points[step.index].tone = tone;
    chart.remarks.push_back(
        {move + " at " + commit_of(after) + (caveat.empty() ? "" : " (" + caveat + ")"), tone});
    changes.rows.push_back({{date_of(after)},
                            {row.workload},
                            {chart.subtitle},
                            {move, tone},
                            code(commit_of(before) + ".." + commit_of(after)),
                            {caveat, Tone::Muted}});
  }
  return chart;
}

Table night_table(const std::vector<Night>& nights) {
  Table table{"Every night", {{"started"}, {"commit"}, {"verdict"}, {"summary"}}};
  for (auto night = nights.rbegin(); night != nights.rend(); ++night) {
    const bool failed = night->verdict == name_of(Outcome::Failed);
    table.rows.push_back({{night->started},
                          code(commit_of(*night)),
                          {night->verdict, failed ? Tone::Bad : Tone::Plain},
                          {night->summary}});
  }
  return table;
}

}  // namespace

Section history_section(const std::vector<Night>& nights) {
  const auto failed = std::ranges::count(nights, name_of(Outcome::Failed), &Night::verdict);
  Section section{"Trends"};
  section.blocks.emplace_back(Text{counted(std::ssize(nights), "night") + ", of which " +
                                   count_text(failed) +
                                   " failed. The verdict is that of the latest."});

  Table changes{"Changes in speed-up",
                {{"night"}, {"workload"}, {"kernel"}, {"speed-up", true}, {"commits"}, {""}}};
  changes.is_charted = true;
  TrendCharts changed{"Rows whose speed-up over LibTorch changed"};
  TrendCharts steady{"Rows whose speed-up over LibTorch held steady"};
  const auto identity = [](const Sample& sample) {
    return std::tuple(sample.row->workload, sample.row->threads, sample.row->kernel);
  };
  for (const auto& [key, series] : group_by(samples_of(nights), identity)) {
    if (series.size() < 2) continue;
    const TrendChart chart = follow(series, nights, changes);
    (chart.remarks.empty() ? steady : changed).charts.push_back(chart);
  }

  constexpr std::size_t kMostUnfolded = 12;
  steady.folded = steady.charts.size() > kMostUnfolded;
  if (!changed.charts.empty()) section.blocks.emplace_back(changed);
  if (!steady.charts.empty()) section.blocks.emplace_back(steady);
  if (!changes.rows.empty()) section.blocks.emplace_back(changes);
  section.blocks.emplace_back(FoldedTable{night_table(nights)});
  return section;
}

}  // namespace assay::reports
