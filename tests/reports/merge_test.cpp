#include "reports/merge.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "reports/json.hpp"
#include "reports/markdown.hpp"
#include "reports/steps.hpp"
#include "reports/verdict.hpp"
#include "tests/reports/samples.hpp"

namespace assay::reports {
namespace {

using samples::bench_report;
using samples::fuzz_report;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Goes through JSON, as merged files do.
Report merged(const std::vector<Report>& reports) {
  MergeInputs inputs;
  for (const Report& report : reports) {
    inputs.reports.push_back(
        {"file " + std::to_string(inputs.reports.size()), parse_json(to_json(report))});
  }
  return merge(inputs);
}

Report on_day(int day, Report report) {
  report.started = "2026-03-0" + std::to_string(day) + "T02:00:00Z";
  return report;
}

Report night(int day, double speedup) {
  Report report = on_day(day, bench_report(speedup));
  report.environment.commit = "c0ffee" + std::to_string(day);
  return report;
}

TEST(Merge, ShardsAddUpAndShareTheirFaults) {
  std::vector<Report> shards{fuzz_report("1/2"), fuzz_report("2/2")};
  for (Report& shard : shards) shard.fuzz->failures = {samples::failure()};
  shards[1].fuzz->failures[0].shrunk_case = "shorter";
  shards[1].fuzz->failures[0].dtypes = {"f16"};

  const Report report = merged(shards);
  EXPECT_EQ(report.fuzz->cases, 200);
  EXPECT_EQ(report.fuzz->tallies.at(1).declined, 20);
  EXPECT_EQ(report.fuzz->coverage.at(0).cases, 200);
  ASSERT_EQ(report.fuzz->failures.size(), 1U);
  EXPECT_EQ(report.fuzz->failures[0].shrunk_case, "shorter");
  EXPECT_EQ(report.fuzz->failures[0].occurrences, 6);
  EXPECT_THAT(report.fuzz->failures[0].dtypes, ElementsAre("f16", "f32"));
  EXPECT_THAT(report.merge->problems, IsEmpty());
}

TEST(Merge, AnEntryIsStaleOnlyIfItFailedInNoShard) {
  std::vector<Report> shards{fuzz_report("1/2"), fuzz_report("2/2")};
  shards[0].fuzz->known = {{.source = "known:1", .tried = 50, .stale = true}};
  shards[1].fuzz->known = {{.source = "known:1", .tried = 50, .matched = 1}};
  EXPECT_FALSE(merged(shards).fuzz->known.at(0).stale);
}

TEST(Merge, AShardCountsOnceHoweverItIsRepeated) {
  const Report first = fuzz_report("1/2");
  const Report second = fuzz_report("2/2");
  EXPECT_EQ(merged({first, second, first}).fuzz->cases, 200);
  EXPECT_EQ(merged({first, merged({first, second})}).fuzz->cases, 200);

  Report cut_short = first;
  cut_short.started = "2026-03-01T01:00:00Z";
  cut_short.interrupted = true;
  cut_short.fuzz->cases = 40;
  cut_short.fuzz->failures = {samples::failure()};
  const Report report = merged({cut_short, first, second});
  EXPECT_EQ(report.fuzz->cases, 200);
  EXPECT_EQ(report.fuzz->failures.size(), 1U);
  EXPECT_THAT(report.merge->problems, IsEmpty());
}

TEST(Merge, OtherKernelsOnOneSeedAreNoRepeat) {
  Report other = fuzz_report();
  other.command += " --kernel other";
  other.fuzz->tallies = {{.kernel = "other", .op = "softmax", .judged = 100}};
  EXPECT_EQ(merged({fuzz_report(), other}).fuzz->tallies.size(), 3U);
}

TEST(Join, ARunThatProvedNothingIsNotHiddenByOthersOrByMerging) {
  const Report joined = join_runs({{"good", fuzz_report("")}, {"empty", Report{}}});
  EXPECT_EQ(joined.fuzz->cases, 100);
  for (const Report& report : {joined, merged({joined}), merged({merged({joined})})}) {
    EXPECT_EQ(verdict_of(report).outcome, Outcome::Incomplete);
    EXPECT_THAT(report.merge->problems, ElementsAre("empty is incomplete: nothing was checked"));
  }
}

TEST(Merge, MissingShardsAreNamed) {
  const Report report = merged({fuzz_report("2/6"), fuzz_report("6/6")});
  EXPECT_THAT(report.merge->problems, ElementsAre("shards 1, 3-5 of 6 (default tier) are missing"));
  EXPECT_EQ(exit_status(verdict_of(report).outcome), 2);

  const Report completed = merged({merged({fuzz_report("1/2")}), fuzz_report("2/2")});
  EXPECT_EQ(verdict_of(completed).outcome, Outcome::Passed);
}

TEST(Merge, AnotherRunsShardFillsNoGap) {
  Report other = fuzz_report("1/2");
  other.fuzz->seed = 8;
  EXPECT_THAT(merged({fuzz_report("1/2"), fuzz_report("2/2"), other}).merge->problems,
              ElementsAre("shard 2 of 2 (default tier, seed 8) is missing"));
  const Report yesterday = on_day(1, fuzz_report("2/2"));
  EXPECT_THAT(merged({yesterday, on_day(1, fuzz_report("1/2")), on_day(2, fuzz_report("1/2"))})
                  .merge->problems,
              ElementsAre("shard 2 of 2 (default tier) is missing"));
}

TEST(Merge, AnInterruptedShardIsNamed) {
  Report shard = fuzz_report("1/1");
  shard.interrupted = true;
  EXPECT_THAT(merged({shard}).merge->problems, ElementsAre("the run in 'file 0' was interrupted"));
}

TEST(Merge, ShardsMayWaitForDays) {
  const Report report = merged({on_day(1, fuzz_report("1/2")), on_day(3, fuzz_report("2/2"))});
  EXPECT_EQ(report.fuzz->cases, 200);
}

TEST(Merge, RunsOfOneNightJoinAcrossMidnight) {
  Report late = fuzz_report();
  late.started = "2026-02-28T23:50:00Z";
  const Report report = merged({late, bench_report(2, "a"), bench_report(8, "b")});
  EXPECT_EQ(report.merge->nights.size(), 1U);
  EXPECT_EQ(report.fuzz->cases, 100);
  EXPECT_DOUBLE_EQ(report.bench->summaries.back().geometric_mean, 4);
}

TEST(Merge, TheLatestNightGivesTheVerdict) {
  Report failed = on_day(1, fuzz_report());
  failed.fuzz->failures = {samples::failure()};
  const Report report = merged({on_day(2, fuzz_report()), failed});
  EXPECT_EQ(verdict_of(report).outcome, Outcome::Passed);
  EXPECT_EQ(report.fuzz->cases, 100);
  EXPECT_EQ(report.merge->nights.at(0).verdict, "failed");
}

TEST(Merge, HistoryCarriesOverAndNamesTheCommit) {
  const Report earlier = merged({night(1, 2), night(2, 2.02), night(3, 1.5)});
  EXPECT_THAT(to_markdown(earlier), HasSubstr("one night only"));
  const Report report = merged({earlier, night(2, 2.02), night(4, 1.49)});
  EXPECT_EQ(report.merge->nights.size(), 4U);
  EXPECT_THAT(to_markdown(report), HasSubstr("**2.01x to 1.50x** | `c0ffee2..c0ffee3` |  |"));
}

TEST(Steps, OneBadNightIsNoStep) { EXPECT_THAT(find_steps({2, 2, 1, 2, 2}), IsEmpty()); }

TEST(Steps, AreFoundInNoiseAndNoiseIsLeftAlone) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<double> noise(0, 0.02);
  int false_alarms = 0;
  int found = 0;
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<double> values(30);
    for (double& value : values) value = 3 * std::exp(noise(random));
    false_alarms += find_steps(values).empty() ? 0 : 1;
    for (std::size_t i = 17; i < values.size(); ++i) values[i] *= 0.8;
    const std::vector<Step> steps = find_steps(values);
    found += steps.size() == 1 && steps[0].index == 17 ? 1 : 0;
  }
  EXPECT_LE(false_alarms, 2);
  EXPECT_GE(found, 98);
}

}  // namespace
}  // namespace assay::reports
