#pragma once

#include <string>
#include <vector>

#include "reports/model/bench_result.hpp"

namespace assay::bench {

/// Narrows stored benchmarks to the timings of these SPECs, with one row for each workload and
/// thread count. In a report of several runs, the other timings are of unrelated kernels, which
/// must neither serve as a baseline nor count as vanished.
void keep_timings_of(const std::vector<std::string>& specs, BenchResult& stored);

}  // namespace assay::bench
