#include "bench/statistics.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "bench/gate/decision.hpp"
#include "reports/model/bench_summaries.hpp"

namespace assay::bench {
namespace {

constexpr double kThreshold = 0.05;

/// Synthetic log ratios of launches, around zero.
class Noise {
 public:
  explicit Noise(double deviation, double outlier_share = 0)
      : deviation_(deviation), outlier_share_(outlier_share) {}

  double operator()() {
    // A disturbed process is 30% slow, and is as often the baseline's as the candidate's.
    const double outlier = (is_disturbed() ? 0.26 : 0) - (is_disturbed() ? 0.26 : 0);
    return deviation_ * normal_(random_) + outlier;
  }

 private:
  bool is_disturbed() { return std::bernoulli_distribution(outlier_share_)(random_); }

  double deviation_, outlier_share_;
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::normal_distribution<double> normal_;
};

RowDecision decide(double true_ratio, Noise& noise, int rows, int most_launches) {
  RowDecision decision(kThreshold, rows);
  while (decision.verdict() == GateVerdict::Undecided && decision.launches() < most_launches) {
    decision.add_launch(true_ratio * std::exp(noise()));
  }
  return decision;
}

std::map<GateVerdict, int> count_verdicts(int trials, double true_ratio, Noise noise,
                                          int most_launches = 40) {
  std::map<GateVerdict, int> counts;
  for (int i = 0; i < trials; ++i) ++counts[decide(true_ratio, noise, 2, most_launches).verdict()];
  return counts;
}

TEST(Median, IntervalUsesTheTextbookOrderStatistics) {
  for (const auto& [count, low] : {std::pair{6, 1}, {9, 2}, {20, 6}, {40, 14}}) {
    std::vector<double> values(count);
    std::iota(values.rbegin(), values.rend(), 1);
    const Estimate estimate = median_with_interval(values);
    EXPECT_EQ(estimate.value, (count + 1) / 2.0);
    EXPECT_EQ(estimate.low, low);
    EXPECT_EQ(estimate.high, count + 1 - low);
  }
  EXPECT_EQ(median_with_interval({7}).high, 7);
}

TEST(Median, IntervalCoversTheMedianOfSkewedTimings) {
  Noise noise(1);
  int covered = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<double> timings(kFewestForMedianInterval + trial % 30);
    for (double& timing : timings) timing = std::exp(noise());
    const Estimate estimate = median_with_interval(timings);
    covered += estimate.low <= 1 && 1 <= estimate.high ? 1 : 0;
  }
  EXPECT_GE(covered, 950);
  EXPECT_LT(covered, 995);
}

TEST(Median, PairingCancelsADriftThatBothSidesShare) {
  const std::vector<double> slow{2, 4, 8, 16, 32, 64}, fast{1, 2, 4, 8, 16, 32};
  const Estimate ratio = median_with_interval(paired_ratios(slow, fast));
  EXPECT_EQ(ratio.low, 2);
  EXPECT_EQ(ratio.high, 2);
}

TEST(StudentT, MatchesTheTables) {
  EXPECT_NEAR(student_t_above(3, 0.005), 5.841, 1e-3);
  EXPECT_NEAR(student_t_above(30, 0.025), 2.042, 1e-3);
}

TEST(Summaries, AreGeometricMeansByFamilyAndThreadCount) {
  const auto row = [](const char* family, int threads, double speedup) {
    return BenchRow{.family = family,
                    .threads = threads,
                    .timings = {{.kernel = "cpu", .speedup = Estimate{speedup}}, {"libtorch"}}};
  };
  const auto summaries =
      summaries_of({row("a", 1, 8), row("a", 2, 5), row("a", 1, 2), row("b", 1, 32)});
  ASSERT_EQ(summaries.size(), 5);
  EXPECT_DOUBLE_EQ(summaries[0].geometric_mean, 4);
  EXPECT_EQ(summaries[0].lowest, 2);
  EXPECT_EQ(summaries[2].family, "");
  EXPECT_EQ(summaries[2].rows, 3);
  EXPECT_NEAR(summaries[2].geometric_mean, 8, 1e-12);
  EXPECT_EQ(summaries[4].threads, 2);
  EXPECT_DOUBLE_EQ(summaries[4].geometric_mean, 5);
}

TEST(Gate, TellsIdenticalCodeFromTenPercentOnAQuietMachine) {
  auto identical = count_verdicts(500, 1, Noise(0.015, 0.02));
  EXPECT_EQ(identical[GateVerdict::Same], 500);
  EXPECT_EQ(count_verdicts(500, 1.1, Noise(0.015, 0.02))[GateVerdict::Slower], 500);
  EXPECT_EQ(count_verdicts(500, 0.8, Noise(0.01))[GateVerdict::Faster], 500);
}

TEST(Gate, IsUndecidedAndNotWrongOnANoisyMachine) {
  auto identical = count_verdicts(300, 1, Noise(0.1, 0.2), 20);
  EXPECT_EQ(identical[GateVerdict::Slower], 0);
  EXPECT_GT(identical[GateVerdict::Undecided], 250);
  EXPECT_LE(count_verdicts(300, 1.1, Noise(0.1, 0.2), 20)[GateVerdict::Same], 3);
}

TEST(Gate, KeepsItsRiskOverManyRowsThatStandRightAtTheThreshold) {
  constexpr int kRuns = 100, kRows = 20;
  Noise noise(0.02);
  int runs_with_a_verdict = 0;
  for (int run = 0; run < kRuns; ++run) {
    bool any = false;
    for (int row = 0; row < kRows; ++row) {
      any |= decide(1 + kThreshold, noise, kRows, 12).verdict() != GateVerdict::Undecided;
    }
    runs_with_a_verdict += any ? 1 : 0;
  }
  EXPECT_LE(runs_with_a_verdict, 10);
}

TEST(Gate, MeasuresASuspectAgain) {
  RowDecision confirmed(kThreshold, 1);
  for (int i = 0; i < 4; ++i) confirmed.add_launch(1.5);
  RowDecision cleared = confirmed;
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(confirmed.verdict(), GateVerdict::Undecided);
    EXPECT_TRUE(confirmed.needs_more_launches());
    confirmed.add_launch(1.5);
    cleared.add_launch(1);
  }
  EXPECT_EQ(confirmed.verdict(), GateVerdict::Slower);
  EXPECT_NEAR(confirmed.ratio()->value, 1.5, 1e-12);
  EXPECT_EQ(cleared.verdict(), GateVerdict::Undecided);
  EXPECT_FALSE(cleared.needs_more_launches());
}

TEST(Gate, CannotBeSurerThanAStoredRatioIs) {
  const auto verdict = [](double stored_margin) {
    RowDecision decision(kThreshold, 1, StoredRatio{std::log(0.5), stored_margin});
    while (decision.verdict() == GateVerdict::Undecided && decision.launches() < 50) {
      decision.add_launch(0.6);
    }
    return decision.verdict();
  };
  EXPECT_EQ(verdict(0.01), GateVerdict::Slower);
  EXPECT_EQ(verdict(0.2), GateVerdict::Undecided);
}

}  // namespace
}  // namespace assay::bench
