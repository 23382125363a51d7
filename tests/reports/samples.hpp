#pragma once

#include <string>

#include "reports/model/bench_summaries.hpp"
#include "reports/model/report.hpp"

// Small reports for the tests to vary.
namespace assay::samples {

inline Report empty_report() {
  return {.command = "assay check",
          .started = "2026-03-01T02:00:00Z",
          .environment = {"Some CPU", 2, "avx2", "GCC 14", "2.14.1", "0.1.0", "aaaa", "c0ffee"}};
}

inline Failure failure() {
  return {.kernel = "plugin:mine.so",
          .op = "softmax",
          .dtypes = {"f32"},
          .finding = {FailureKind::Nan, "a NaN stands where none should",
                      WorstElement{"out[0,8]", "0.25", "nan", "3e-8"}, "1 of 9 elements"},
          .shrunk_case = "softmax self=f32[1,9] dim=1",
          .original_case = "softmax self=f32[7,137] dim=1",
          .needs = {"only when self is misaligned"},
          .replay = "assay replay 'softmax self=f32[1,9] dim=1'",
          .snippet = "import torch\nprint(torch.ones(1, 9).softmax(1))\n",
          .occurrences = 3};
}

/// 100 cases that pass.
inline Report fuzz_report(const std::string& shard = "") {
  Report report = empty_report();
  report.command = "assay fuzz --shard " + shard;
  report.fuzz = FuzzResult{
      .seed = 7,
      .tier = "default",
      .shard = shard,
      .cases = 100,
      .seconds = 2,
      .tallies = {{.kernel = "cpu", .op = "softmax", .judged = 100, .elements = 900},
                  {.kernel = "plugin:mine.so", .op = "softmax", .judged = 90, .declined = 10}},
      .coverage = {{"softmax", "f32", "last dim", "contiguous", "aligned", "small", 100}}};
  return report;
}

inline Report bench_report(double speedup = 2, const std::string& workload = "softmax 8x8 f32") {
  const auto about = [](double value) { return Estimate{value, value * 0.99, value * 1.01}; };
  BenchRow row{workload, "softmax", "softmax", "f32", "softmax self=f32[8,8] dim=1",
               1,        512,       4096,      40};
  row.timings = {{.kernel = "libtorch", .seconds = about(1e-3), .ceiling_share = 0.2},
                 {.kernel = "cpu",
                  .seconds = about(1e-3 / speedup),
                  .speedup = about(speedup),
                  .gigabytes_per_second = 8 * speedup,
                  .ceiling_share = 0.2 * speedup}};
  Report report = empty_report();
  report.command = "assay bench " + workload;
  report.bench = BenchResult{"quick", 5, {row}, summaries_of({row})};
  return report;
}

inline Report gate_report(const std::vector<GateVerdict>& verdicts) {
  Report report = empty_report();
  report.gate = GateResult{.suite = "quick", .baseline = "git:main", .threshold = 0.05};
  for (const GateVerdict verdict : verdicts) {
    report.gate->rows.push_back({.workload = "row " + std::to_string(report.gate->rows.size()),
                                 .kernel = "cpu",
                                 .verdict = verdict,
                                 .time_ratio = Estimate{1.1, 1.08, 1.12}});
  }
  return report;
}

/// A report with every part, and `text` in every string.
inline Report filled_with(const std::string& text) {
  const std::string& t = text;
  const Finding finding{FailureKind::Error, t, WorstElement{t, t, t, t}, t};
  const Estimate estimate{2, 1, 3};
  const KernelTiming timed{t, TimingStatus::KnownFault, t, finding, t, estimate, estimate, 4, 0.5};
  const KernelTiming wrong{t, TimingStatus::Wrong, t, finding, t};
  const Night night{t, t, t, t, t, t, {{t, 1, t, 1, 2}}};
  Night faster_night = night;
  faster_night.rows[0].speedup = 4;
  return {
      t,
      t,
      {t, 2, t, t, t, t, t, t},
      true,
      FuzzResult{1,
                 t,
                 t,
                 true,
                 true,
                 {t},
                 5,
                 1.5,
                 {{t, t, 5, 1, 2, 3, 40, 4, 0.5}},
                 {{t, t, t, t, t, t, 5}},
                 {{t, t, {t}, finding, t, t, {t}, t, t, 2, true}},
                 {{t, t, t, t, 9, 1, true}},
                 {t}},
      BenchResult{t,
                  2.5,
                  {{t, t, t, t, t, 2, 8, 16, 30, {timed, wrong}}},
                  {{t, t, 2, 1, 2, 2}, {"", t, 2, 1, 2, 2}},
                  {t}},
      GateResult{t,
                 t,
                 t,
                 0.05,
                 3.5,
                 {{t, t, t, t, t, 2, t, GateVerdict::Wrong, estimate, 1, 2, 3, t, finding, t},
                  {t, t, t, t, t, 2, t, GateVerdict::Slower, estimate, 1, 2, 3, t}},
                 {t}},
      MergeResult{{{t, t, t, true, FuzzScope{3, t, t, true, t}}}, {t}, {t}, {night, faster_night}}};
}

}  // namespace assay::samples
