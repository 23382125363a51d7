#include <fmt/format.h>

#include <algorithm>

#include "reports/content/sections.hpp"
#include "reports/grouping.hpp"
#include "reports/model/median.hpp"
#include "reports/text/phrases.hpp"

namespace assay::reports {
namespace {

/// Half the interval's width, as in "±2%".
Text spread_of(const Estimate& estimate) {
  if (estimate.value <= 0) return {};
  return {"±" + percent_text((estimate.high - estimate.low) / 2 / estimate.value), Tone::Muted};
}

Tone tone_of_speedup(const Estimate& speedup) {
  if (speedup.low > 1) return Tone::Good;
  return speedup.high < 1 ? Tone::Warning : Tone::Plain;
}

Text remark_on(const KernelTiming& timing) {
  switch (timing.status) {
    case TimingStatus::Timed: return {};
    case TimingStatus::KnownFault: return {"known fault", Tone::Warning};
    case TimingStatus::PeerFault: return {"faulty peer", Tone::Warning};
    case TimingStatus::Wrong: return {"wrong", Tone::Bad};
    case TimingStatus::Declined:
      return timing.is_unchecked ? Text{"not checked", Tone::Warning}
                                 : Text{"declined", Tone::Muted};
  }
  return {};
}

/// The remark on its status, and then what makes its time hard to compare.
Text marks_of(const BenchRow& row, const KernelTiming& timing) {
  Text marks = remark_on(timing);
  const auto add = [&](const std::string& mark) {
    marks =
        marks.text.empty() ? Text{mark, Tone::Muted} : Text{marks.text + ", " + mark, marks.tone};
  };
  if (is_near_launch(row, timing)) add("near launch");
  if (timing.waits_for_host) add("waits for host");
  return marks;
}

void explain_gpu_marks(Section& section, const std::vector<BenchRow>& rows) {
  std::vector<double> launches;
  std::int64_t near = 0;
  bool any_waits = false;
  for (const BenchRow& row : rows) {
    if (row.launch_seconds > 0) launches.push_back(row.launch_seconds);
    for (const KernelTiming& timing : row.timings) {
      near += is_near_launch(row, timing) ? 1 : 0;
      any_waits = any_waits || timing.waits_for_host;
    }
  }
  if (!launches.empty()) {
    std::string text = fmt::format("An empty launch takes {}.", duration_text(median(launches)));
    if (near > 0) {
      text += fmt::format(
          " near launch: under 5 times that, which says little about the kernel ({}). Rows that "
          "move 0.25 GB or more, as in --suite gpu, measure it better.",
          counted(near, "time"));
    }
    section.blocks.emplace_back(Text{text, near > 0 ? Tone::Warning : Tone::Muted});
  }
  if (any_waits) {
    section.blocks.emplace_back(
        Text{"waits for host: the call synchronises or fills the launch queue, so the gaps between "
             "its launches are timed too.",
             Tone::Muted});
  }
}

Table timing_table(std::string title, const std::vector<BenchRow>& rows) {
  Table table{std::move(title),
              {{"workload"},
               {"kernel"},
               {"time", true},
               {"", true},
               {"GB/s", true},
               {"ceiling", true},
               {"speed-up", true},
               {""}}};
  table.is_charted = true;
  const bool has_flops =
      std::ranges::any_of(rows, [](const BenchRow& row) { return row.flops > 0; });
  if (has_flops) table.columns.insert(table.columns.begin() + 5, {"GFLOP/s", true});
  for (const BenchRow& row : rows) {
    for (const KernelTiming& timing : row.timings) {
      const bool is_first = &timing == &row.timings.front();
      std::vector<Text> cells{{is_first ? row.workload : ""}, {timing.kernel}};
      if (timing.seconds) {
        cells.insert(cells.end(), {{duration_text(timing.seconds->value)},
                                   spread_of(*timing.seconds),
                                   {three_digits(timing.gigabytes_per_second)}});
        if (has_flops)
          cells.push_back({row.flops > 0 ? three_digits(timing.gigaflops_per_second) : ""});
        cells.push_back({percent_text(timing.ceiling_share)});
        if (const auto& speedup = timing.speedup) {
          cells.push_back({times_text(speedup->value), tone_of_speedup(*speedup)});
        }
      }
      cells.resize(table.columns.size());
      cells.back() = marks_of(row, timing);
      table.rows.push_back(cells);
    }
  }
  return table;
}

Table summary_table(const std::vector<BenchSummary>& summaries) {
  Table table{"Speed-up over LibTorch by family",
              {{"family"},
               {"kernel"},
               {"threads", true},
               {"rows", true},
               {"geometric mean", true},
               {"lowest", true}}};
  for (const BenchSummary& summary : summaries) {
    table.rows.push_back({{summary.family.empty() ? "whole suite" : summary.family},
                          {summary.kernel},
                          {thread_count_text(summary.threads)},
                          {count_text(summary.rows)},
                          {times_text(summary.geometric_mean)},
                          {times_text(summary.lowest)}});
  }
  return table;
}

/// With `unexpected`, faulty peers and unchecked rows. Without, declined rows and known faults.
Table remark_table(const std::vector<BenchRow>& rows, bool unexpected) {
  Table table{unexpected ? "Faulty peers and unchecked rows" : "Why rows are marked",
              {{"workload"}, {"threads", true}, {"kernel"}, {""}, {"reason"}}};
  for (const BenchRow& row : rows) {
    for (const KernelTiming& timing : row.timings) {
      if (timing.status == TimingStatus::Timed || timing.status == TimingStatus::Wrong) continue;
      if ((timing.status == TimingStatus::PeerFault || timing.is_unchecked) != unexpected) continue;
      const bool has_own_note = !timing.note.empty() || !timing.finding;
      table.rows.push_back({{row.workload},
                            {thread_count_text(row.threads)},
                            {timing.kernel},
                            remark_on(timing),
                            {has_own_note ? timing.note : timing.finding->message}});
    }
  }
  return table;
}

void add_charts(Section& section, int threads, const std::vector<BenchRow>& rows) {
  BarChart speedups{"Speed-up over LibTorch, " + threads_text(threads), true,
                    [](double tick) { return fmt::format("{}x", tick); }};
  BarChart shares{"Share of the bandwidth ceiling, " + threads_text(threads), false, percent_text};
  for (const BenchRow& row : rows) {
    for (const KernelTiming& timing : row.timings) {
      if (!timing.seconds) continue;
      shares.bars.push_back(
          {row.workload, timing.kernel, timing.ceiling_share, percent_text(timing.ceiling_share)});
      if (const auto& speedup = timing.speedup) {
        speedups.bars.push_back(
            {row.workload, timing.kernel, speedup->value, times_text(speedup->value), speedup});
      }
    }
  }
  if (!speedups.bars.empty()) section.blocks.emplace_back(speedups);
  if (!shares.bars.empty()) section.blocks.emplace_back(shares);
}

}  // namespace

Section bench_section(const BenchResult& bench) {
  Section section{"Speed"};
  section.blocks.emplace_back(
      Text{fmt::format("{} of suite {} in {}.", counted(std::ssize(bench.rows), "row"), bench.suite,
                       duration_text(bench.seconds))});
  add_notes(section, bench.notes);
  if (bench.rows.empty()) return section;

  const auto by_threads = group_by(bench.rows, &BenchRow::threads);
  for (const auto& [threads, rows] : by_threads) add_charts(section, threads, rows);
  for (const auto& [threads, rows] : by_threads) {
    section.blocks.emplace_back(timing_table("Times on " + threads_text(threads), rows));
    explain_gpu_marks(section, rows);
  }
  section.blocks.emplace_back(
      Text{"time: median and 95% interval. ceiling: share of measured bandwidth. speed-up: over "
           "LibTorch.",
           Tone::Muted});
  if (!bench.summaries.empty()) section.blocks.emplace_back(summary_table(bench.summaries));
  if (Table remarks = remark_table(bench.rows, true); !remarks.rows.empty()) {
    section.blocks.emplace_back(std::move(remarks));
  }
  if (Table remarks = remark_table(bench.rows, false); !remarks.rows.empty()) {
    section.blocks.emplace_back(FoldedTable{std::move(remarks)});
  }
  return section;
}

}  // namespace assay::reports
