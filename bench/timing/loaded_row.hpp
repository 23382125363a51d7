#pragma once

#include <map>
#include <optional>
#include <vector>

#include "bench/timing/protocol.hpp"
#include "harness/known/known_failures.hpp"
#include "harness/limits/case_filter.hpp"
#include "harness/verdict/pieces.hpp"
#include "system/shared_memory.hpp"

namespace assay::bench {

/// The timed calls of such a kernel leave their results on the GPU, where they cannot be judged.
inline bool leaves_results_on_gpu(const Kernel& kernel) {
  return kernel.is_on_gpu() && kernel.torch_device() == nullptr;
}

/// A timing worker's current row. Its inputs are read-only while kernels run, so that one kernel
/// cannot spoil them for the next.
class LoadedRow {
 public:
  LoadedRow(const Request& load, const OpSet& ops, const Allowances& allowances,
            const KnownFailures& known, const Where& where);

  Traffic fill();
  void swap();
  /// After this the row must be loaded and filled again, before it is timed.
  void tighten();
  Reply time(Kernel& kernel, int threads, const Burst& burst);
  Reply run(Kernel& kernel, int threads);
  Reply judge(const Kernel& kernel);
  Reply rerun(Kernel& kernel, int threads);
  Reply time_unseen_values(Kernel& kernel, int threads);
  double ceiling(int threads);
  double gpu_ceiling(const std::function<double(std::int64_t bytes)>& measure_copy);

 private:
  struct Prepared {
    int threads = 0;
    std::vector<PreparedCall> input_sets;
  };

  /// Calls `use(prepared calls)`. An unsupported case or a kernel's exception becomes the reply.
  template <class Use>
  Reply with_prepared_calls(Kernel& kernel, int threads, const Use& use);
  /// Tells the kernels that keep copies of the operands that these have changed.
  void refresh_copies() const;
  Reply reply_with(const Kernel& kernel, const std::optional<Finding>& finding) const;

  const Allowances& allowances_;
  const KnownFailures& known_;
  const Where& where_;
  Case case_;
  MemoryLayout layout_;
  Mapping memory_;
  std::vector<Call> input_sets_;
  bool is_tight_ = false;
  std::uint64_t changes_ = 0;  ///< Seeds the next change of a few elements.
  Traffic traffic_;
  std::map<const Kernel*, Prepared> prepared_;
  std::vector<TensorView> results_;
  Allowances judge_allowances_;
  std::optional<ParallelJudge> judge_;
};

}  // namespace assay::bench
