#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "assay/dims.hpp"
#include "harness/op/workload.hpp"

// Helpers for writing a family's workloads.
namespace assay::ops {

/// `row`, as a member of the quick suite too.
WorkloadRow quick(WorkloadRow row);

/// The order of the gpu suite, so that a run which is cut short has the most telling rows.
enum class GpuRank { First = 1, Second, Last };

/// `row`, for the gpu suite alone. It must move 0.25 to 4 GB.
WorkloadRow for_gpu(GpuRank rank, WorkloadRow row);

WorkloadGroup with_rows(WorkloadGroup group, const std::vector<WorkloadRow>& more);

/// "dim 0", or nothing for -1.
std::string dim_detail(int dim);

/// The words that are not empty, with spaces between them.
std::string words(const std::vector<std::string>& parts);

/// How a row's data is stored. A misaligned operand starts one element past a cache line.
struct Storage {
  std::string_view dtype = "f32";
  bool misaligned = false;

  /// Such as "self=f32[2,3]+4".
  std::string layout(std::string_view name, const Dims& sizes) const;
  /// The same with values, which repeat after a while in a large tensor so that it fills quickly.
  std::string input(std::string_view name, const Dims& sizes, std::string_view pattern) const;
  /// Nothing, unless the output has to be misaligned.
  std::string output(std::string_view name, const Dims& sizes) const;
  std::string detail() const { return misaligned ? "misaligned" : ""; }
};

inline constexpr Storage kF16{"f16"}, kBF16{"bf16"}, kF64{"f64"}, kMisaligned{"f32", true};

inline const Dims kScores{256, 1024}, kSquare{4096, 1024}, kLogits{32, 50257}, kTiny{8, 100};

/// 0.27 GB in f32, which is over five times the L2 cache of an H100.
inline const Dims kGpuSquare{16384, 4096};

/// The shapes of attention scores and of logits, which several families share.
std::vector<Dims> last_dim_shapes();

}  // namespace assay::ops
