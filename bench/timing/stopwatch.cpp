#include "bench/timing/stopwatch.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

namespace assay::bench {
namespace {

class TimeCollector : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration && run.skipped == benchmark::internal::NotSkipped) {
        seconds_per_call.push_back(run.real_accumulated_time / run.iterations);
      }
    }
  }

  std::vector<double> seconds_per_call;
};

/// Google Benchmark takes its defaults from BENCHMARK_* variables, which a user's CI may set for
/// its own benchmarks.
bool initialize() {
  static std::vector<std::string> words{"assay",
                                        "--benchmark_list_tests=false",
                                        "--benchmark_dry_run=false",
                                        "--benchmark_repetitions=1",
                                        "--benchmark_min_warmup_time=0",
                                        "--benchmark_min_time=1x",
                                        "--benchmark_format=console",
                                        "--benchmark_out_format=json",
                                        "--benchmark_out=",
                                        "--benchmark_perf_counters="};
  static std::vector<char*> arguments;
  arguments.reserve(words.size());
  for (std::string& word : words) arguments.push_back(word.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  return true;
}

template <class NextCall>
double time_here(const NextCall& call, const Burst& burst) {
  [[maybe_unused]] static const bool initialized = initialize();

  std::exception_ptr error;
  const auto loop = [&](benchmark::State& state) {
    try {
      for (std::int64_t i = 0; i < burst.warm_calls; ++i) call();
      for ([[maybe_unused]] auto iteration : state) call();
    } catch (...) {
      error = std::current_exception();
      state.SkipWithError("the kernel threw");
    }
  };

  // Google Benchmark cannot interleave two kernels, so each of its runs gives one sample.
  benchmark::RegisterBenchmark("burst", loop)->Iterations(burst.calls)->UseRealTime();
  TimeCollector collector;
  benchmark::RunSpecifiedBenchmarks(&collector, "burst");
  benchmark::ClearRegisteredBenchmarks();
  if (error) std::rethrow_exception(error);
  if (collector.seconds_per_call.size() != 1) {
    throw std::runtime_error("Google Benchmark gave no time");
  }
  return collector.seconds_per_call.front();
}

template <class NextCall>
double time_elsewhere(const PreparedCall& timer, const NextCall& call, const Burst& burst) {
  const auto seconds_for = [&](std::int64_t calls) {
    return timer.time([&] {
      for (std::int64_t i = 0; i < calls; ++i) call();
    });
  };
  if (burst.warm_calls > 0) seconds_for(burst.warm_calls);
  return seconds_for(burst.calls) / static_cast<double>(burst.calls);
}

}  // namespace

double time_burst(std::span<const PreparedCall> input_sets, const Burst& burst) {
  std::size_t next = burst.first_slot % input_sets.size();
  const auto call = [&] {
    input_sets[next].run();
    if (++next == input_sets.size()) next = 0;
  };
  const double seconds = input_sets.front().time ? time_elsewhere(input_sets.front(), call, burst)
                                                 : time_here(call, burst);
  // A coarse clock can read zero, which has no ratio and no logarithm.
  return std::max(seconds, 1e-10);
}

double time_each_call(std::span<const PreparedCall> input_sets, const Burst& burst,
                      const std::function<void(std::size_t)>& restore) {
  double total = 0;
  for (std::int64_t i = 0; i < burst.warm_calls + burst.calls; ++i) {
    const std::size_t set = (burst.first_slot + i) % input_sets.size();
    const PreparedCall& call = input_sets[set];
    restore(set);
    const auto start = std::chrono::steady_clock::now();
    const double seconds =
        call.time
            ? call.time(call.run)
            : (call.run(),
               std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    if (i >= burst.warm_calls) total += seconds;
  }
  return std::max(total / static_cast<double>(burst.calls), 1e-10);
}

}  // namespace assay::bench
