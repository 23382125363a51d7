#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "bench/workloads/families.hpp"

namespace assay::bench {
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

Row batch(Pass pass, const Tables& tables, bool permuted = false, const Data& data = {}) {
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

Row group(Pass pass, const Tables& tables, const Data& data = {}) {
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

std::vector<Family> select_families() {
  const Tables many = alike(128, 100, 128, 2048), large = alike(32, 4096, 512, 4096);
  const Tables mixed = mixed_widths(), few = alike(32, 100, 128, 512), tiny = alike(3, 10, 8, 6);

  Family family{"batch and group select"};
  for (const Pass pass : {Pass::Forward, Pass::Backward}) {
    for (const Tables& tables : {many, large, mixed}) {
      family.rows.insert(family.rows.end(), {batch(pass, tables), group(pass, tables)});
    }
    family.rows.insert(
        family.rows.end(),
        {batch(pass, many, true), batch(pass, mixed, true), batch(pass, many, false, kF16),
         quick(batch(pass, few)), quick(group(pass, few)), batch(pass, few, false, kMisaligned),
         group(pass, few, kMisaligned), batch(pass, tiny), group(pass, tiny)});
  }
  return {family};
}

}  // namespace assay::bench
