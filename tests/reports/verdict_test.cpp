#include "reports/verdict.hpp"

#include <gmock/gmock.h>

#include <pugixml.hpp>

#include "reports/junit.hpp"
#include "tests/reports/samples.hpp"

namespace assay::reports {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Also checks that a CI test tab would be red exactly when the job is.
int status_of(const Report& report) {
  const int status = exit_status(verdict_of(report).outcome);
  pugi::xml_document junit;
  EXPECT_TRUE(junit.load_string(to_junit(report).c_str()));
  const pugi::xml_node totals = junit.child("testsuites");
  EXPECT_EQ(totals.attribute("failures").as_int() > 0, status == 1);
  EXPECT_EQ(totals.attribute("errors").as_int() > 0, status > 1);
  EXPECT_EQ(totals.attribute("tests").as_uint(), junit.select_nodes("//testcase").size());
  return status;
}

TEST(Verdict, AFailureFailsEvenIfFlaky) {
  Report report = samples::fuzz_report();
  EXPECT_EQ(status_of(report), 0);
  report.fuzz->failures = {samples::failure()};
  report.fuzz->failures[0].flaky = true;
  EXPECT_EQ(status_of(report), 1);
  EXPECT_EQ(verdict_of(report).summary, "1 fault in plugin:mine.so");
  report.fuzz->tallies.clear();
  EXPECT_EQ(status_of(report), 1);
}

TEST(Verdict, KnownFailuresPassAndStaleOnesWarn) {
  Report report = samples::fuzz_report();
  report.fuzz->known = {{.source = "known.toml:1", .tried = 9, .matched = 9},
                        {.source = "known.toml:8", .tried = 50, .stale = true}};
  EXPECT_EQ(status_of(report), 0);
  EXPECT_THAT(verdict_of(report).warnings, ElementsAre(HasSubstr("known.toml:8")));
}

TEST(Verdict, ARunThatCheckedNothingDoesNotPass) {
  EXPECT_EQ(status_of(samples::empty_report()), 2);

  Report fuzz = samples::fuzz_report();
  fuzz.fuzz->cases = 0;
  EXPECT_EQ(status_of(fuzz), 2);

  Report bench = samples::bench_report();
  bench.bench->rows[0].timings[1] = {.kernel = "cpu", .status = TimingStatus::Declined};
  EXPECT_EQ(status_of(bench), 2);

  Report gate = samples::gate_report({GateVerdict::New, GateVerdict::Vanished});
  gate.fuzz = samples::fuzz_report().fuzz;
  EXPECT_EQ(status_of(gate), 2);
}

TEST(Verdict, AKernelThatDeclinedEverythingIsNamed) {
  Report report = samples::fuzz_report();
  report.fuzz->tallies[1].judged = 0;
  EXPECT_THAT(verdict_of(report).warnings, ElementsAre(HasSubstr("plugin:mine.so")));
}

TEST(Verdict, OnlyAKernelUnderTestFailsABenchmark) {
  Report report = samples::bench_report();
  std::vector<KernelTiming>& timings = report.bench->rows[0].timings;
  timings[0].status = TimingStatus::KnownFault;
  timings.push_back({.kernel = "onednn", .status = TimingStatus::PeerFault});
  EXPECT_EQ(status_of(report), 0);
  timings.push_back({.kernel = "mine", .status = TimingStatus::Wrong});
  EXPECT_EQ(status_of(report), 1);
}

TEST(Verdict, TheWorstRowDecidesAGate) {
  using enum GateVerdict;
  EXPECT_EQ(status_of(samples::gate_report({Same, Faster, New, Vanished})), 0);
  EXPECT_EQ(status_of(samples::gate_report({Same, Undecided})), 3);
  EXPECT_EQ(status_of(samples::gate_report({Undecided, Slower})), 1);
  EXPECT_EQ(status_of(samples::gate_report({Same, Wrong})), 1);
  EXPECT_THAT(verdict_of(samples::gate_report({Same, Vanished})).warnings,
              ElementsAre(HasSubstr("vanished")));
}

TEST(Verdict, AnInterruptedRunFailsOnlyIfItFoundAFailure) {
  Report report = samples::fuzz_report();
  report.interrupted = true;
  EXPECT_EQ(status_of(report), 130);
  report.fuzz->failures = {samples::failure()};
  EXPECT_EQ(status_of(report), 1);
  EXPECT_THAT(verdict_of(report).summary, HasSubstr("interrupted"));
}

}  // namespace
}  // namespace assay::reports
