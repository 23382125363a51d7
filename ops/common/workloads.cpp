#include "ops/common/workloads.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "assay/dtype.hpp"

namespace assay::ops {

WorkloadRow quick(WorkloadRow row) {
  row.is_quick = true;
  return row;
}

WorkloadRow for_gpu(GpuRank rank, WorkloadRow row) {
  row.gpu_rank = static_cast<int>(rank);
  return row;
}

WorkloadGroup with_rows(WorkloadGroup group, const std::vector<WorkloadRow>& more) {
  group.rows.insert(group.rows.end(), more.begin(), more.end());
  return group;
}

std::string dim_detail(int dim) { return dim == -1 ? "" : fmt::format("dim {}", dim); }

std::string words(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += text.empty() || part.empty() ? part : " " + part;
  return text;
}

std::string Storage::layout(std::string_view name, const Dims& sizes) const {
  const std::string offset = misaligned ? fmt::format("+{}", size_of(*parse_dtype(dtype))) : "";
  return fmt::format("{}={}{}{}", name, dtype, to_string(sizes), offset);
}

std::string Storage::input(std::string_view name, const Dims& sizes,
                           std::string_view pattern) const {
  // A prime, so that no two rows of a table or of a matrix are alike.
  constexpr std::int64_t kPeriod = 262147;
  const std::string tile = product(sizes) > kPeriod ? fmt::format(":tile({})", kPeriod) : "";
  return fmt::format("{}:{}{}", layout(name, sizes), pattern, tile);
}

std::string Storage::output(std::string_view name, const Dims& sizes) const {
  return misaligned ? layout(name, sizes) : "";
}

std::vector<Dims> last_dim_shapes() {
  return {{4096, 64}, kScores, kSquare, kLogits, {8, 128256}, {16384, 4096}};
}

}  // namespace assay::ops
