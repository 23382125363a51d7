#pragma once

#include <deque>
#include <vector>

#include "bench/gate/comparison.hpp"
#include "bench/gate/sides.hpp"
#include "system/shared_memory.hpp"

namespace assay::bench {

/// Workloads whose inputs are in memory together, so that one pair of processes times them all.
class WorkloadBatch {
 public:
  WorkloadBatch(Sides& sides, const BenchOptions& options) : sides_(sides), options_(options) {}

  /// Fills the workload's inputs, and checks both sides' outputs. Throws UsageError.
  void add(const Workload& workload, const MemoryLayout& layout,
           std::vector<Comparison>& comparisons);

  std::int64_t bytes() const;
  std::size_t size() const { return members_.size(); }

  /// Launches the sides again and again, until every row has a verdict or time is up.
  void decide(double seconds);

 private:
  struct Member {
    Request load;
    std::vector<Comparison>* comparisons = nullptr;
    SharedMemory memory;
  };

  void check(const Member& member, const Workload& workload);
  void time(const Member& member, bool is_late);

  Sides& sides_;
  const BenchOptions& options_;
  std::deque<Member> members_;
};

}  // namespace assay::bench
