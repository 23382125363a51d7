#pragma once

#include <string>

#include "bench/options.hpp"
#include "cli/flags.hpp"
#include "cli/progress.hpp"

namespace assay::cli {

/// The flags that `assay bench` and `assay gate` share.
struct TimingFlags {
  bench::BenchOptions bench;  ///< Lacks the options that `judging` holds.
  fuzz::JudgingOptions judging;
  std::string out;
};

void add_timing_flags(CLI::App& command, TimingFlags& flags);

/// `progress` must outlive the options' use.
bench::BenchOptions bench_options(const TimingFlags& flags, ProgressLine& progress);

/// The benchmarks of `assay bench` and `assay check`. By default they include the GPU, if any.
BenchResult run_benchmarks(const TimingFlags& flags, ProgressLine& progress);

}  // namespace assay::cli
