#pragma once

#include "bench/options.hpp"
#include "reports/model/bench_result.hpp"

namespace assay::bench {

/// The run has stopped at a row that cannot be timed.
struct RowNotTimed : UsageError {
  RowNotTimed(const std::string& message, std::string name)
      : UsageError(message), workload(std::move(name)) {}

  std::string workload;
};

/// Times the kernels beside LibTorch and the other peers. It runs no kernel in this process. After
/// an interrupt it returns the rows that were finished. Throws UsageError.
BenchResult run_bench(const BenchOptions& options);

}  // namespace assay::bench
