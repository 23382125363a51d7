#include "bench/gate/stored.hpp"

#include <algorithm>
#include <utility>

namespace assay::bench {
namespace {

/// A library's SPEC stands for each kernel in it, and cpu:all for each target.
bool stands_for(std::string_view spec, const std::string& kernel) {
  if (spec == "cpu:all") return kernel.starts_with("cpu:");
  return kernel == spec || kernel.starts_with(std::string(spec) + ":");
}

}  // namespace

void keep_timings_of(const std::vector<std::string>& specs, BenchResult& stored) {
  for (BenchRow& row : std::exchange(stored.rows, {})) {
    std::erase_if(row.timings, [&](const KernelTiming& timing) {
      return std::ranges::none_of(
          specs, [&](const std::string& spec) { return stands_for(spec, timing.kernel); });
    });
    const auto earlier = std::ranges::find_if(stored.rows, [&](const BenchRow& each) {
      return each.workload == row.workload && each.threads == row.threads;
    });
    if (earlier != stored.rows.end()) {
      std::ranges::move(row.timings, std::back_inserter(earlier->timings));
    } else if (!row.timings.empty()) {
      stored.rows.push_back(std::move(row));
    }
  }
}

}  // namespace assay::bench
