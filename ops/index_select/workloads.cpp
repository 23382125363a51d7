#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "ops/common/workloads.hpp"
#include "ops/index_select/index_select.hpp"

namespace assay::ops::index_select {
namespace {

struct Tables {
  std::string name;
  std::int64_t rows;  ///< Of each table.
  std::vector<std::int64_t> widths;
  std::int64_t lookups;  ///< In each table.

  std::int64_t count() const { return std::ssize(widths); }
  std::int64_t total_width() const { return std::reduce(widths.begin(), widths.end()); }
  std::string rows_option() const { return fmt::format("input_rows=[{}*{}]", rows, count()); }
};

Tables alike(std::int64_t count, std::int64_t rows, std::int64_t width, std::int64_t lookups) {
  return {shape_text({count, rows, width}), rows, std::vector(count, width), lookups};
}

Tables mixed_widths() {
  Tables tables{"200x1000xmixed", 1000, {}, 512};
  // 163 shares no factor with 300, so the widths are all different and in no order.
  for (int t = 0; t < 200; ++t) tables.widths.push_back(1 + t * 163 % 300);
  return tables;
}

enum class Pass { Forward, Backward };

WorkloadRow batch_row(Pass pass, const Tables& tables, bool permuted = false,
                      const Storage& data = {}) {
  const Dims stored{tables.rows * tables.total_width()};
  const Dims gathered{tables.lookups * tables.total_width()};
  const std::string operands =
      pass == Pass::Forward
          ? words({"batch_index_select_dim0", data.input("inputs", stored, "normal(1,0,1)"),
                   data.output("out", gathered)})
          : words({"batch_index_select_dim0_backward",
                   data.input("grad", gathered, "normal(1,0,1)"),
                   data.output("grad_inputs", stored)});
  return {
      tables.name,
      words({fmt::format("{} each", tables.lookups), permuted ? "permuted" : "", data.detail()}),
      fmt::format("{} indices=i64[{}]:index(2) input_num_indices=[{}*{}] {} "
                  "input_columns=[{}] permute_output_dim_0_1={}",
                  operands, tables.lookups * tables.count(), tables.lookups, tables.count(),
                  tables.rows_option(), fmt::join(tables.widths, ","), permuted)};
}

WorkloadRow group_row(Pass pass, const Tables& tables, const Storage& data = {}) {
  const bool forward = pass == Pass::Forward;
  std::vector<std::string> parts{
      forward ? "group_index_select_dim0" : "group_index_select_dim0_backward",
      forward ? "" : tables.rows_option()};
  int seed = 0;
  for (const std::int64_t width : tables.widths) {
    const Dims stored{tables.rows, width}, gathered{tables.lookups, width};
    const std::string values = fmt::format("uniform({},-1,1)", ++seed);
    parts.insert(
        parts.end(),
        {forward ? data.input("input_group", stored, values)
                 : data.input("grad_group", gathered, values),
         fmt::format("indices_group=i64[{}]:index({})", tables.lookups, ++seed),
         forward ? data.output("out", gathered) : data.output("grad_input_group", stored)});
  }
  return {tables.name, words({fmt::format("{} each", tables.lookups), data.detail()}),
          words(parts)};
}

}  // namespace

std::vector<WorkloadGroup> workloads() {
  const Tables many = alike(128, 100, 128, 2048), large = alike(32, 4096, 512, 4096);
  const Tables mixed = mixed_widths(), few = alike(32, 100, 128, 512), tiny = alike(3, 10, 8, 6);

  WorkloadGroup family{"batch and group select"};
  for (const Pass pass : {Pass::Forward, Pass::Backward}) {
    for (const Tables& tables : {many, large, mixed}) {
      family.rows.insert(family.rows.end(), {batch_row(pass, tables), group_row(pass, tables)});
    }
    family.rows.insert(
        family.rows.end(),
        {batch_row(pass, many, true), batch_row(pass, mixed, true),
         batch_row(pass, many, false, kF16), quick(batch_row(pass, few)),
         quick(group_row(pass, few)), batch_row(pass, few, false, kMisaligned),
         group_row(pass, few, kMisaligned), batch_row(pass, tiny), group_row(pass, tiny)});
  }

  using enum GpuRank;
  const Tables huge = alike(32, 8192, 256, 8192);
  return {with_rows(family, {for_gpu(First, batch_row(Pass::Forward, huge)),
                             for_gpu(Second, batch_row(Pass::Backward, huge)),
                             for_gpu(Last, group_row(Pass::Forward, huge))})};
}

}  // namespace assay::ops::index_select
