#include <algorithm>

#include "fuzz/edit/layout.hpp"
#include "fuzz/generate/values.hpp"
#include "fuzz/ops/strategy.hpp"
#include "fuzz/ops/tables.hpp"

namespace assay::fuzz {
namespace {

bool is_forward(const Case& spec) { return spec.op->parameter("input_group") != nullptr; }

/// `leading`, then `rank - 1` sizes that multiply to `columns`, or to 1 if there are none.
Dims draw_member_sizes(Draw& draw, std::int64_t leading, std::int64_t columns, int rank) {
  Dims trailing;
  for (int d = 2; d < rank; ++d) {
    const std::int64_t factor = draw.between(2, 4);
    trailing.push_back(columns % factor == 0 ? factor : 1);
    columns /= trailing[d - 2];
  }
  if (rank > 1) trailing.push_back(columns);
  draw.shuffle(trailing);
  Dims sizes{leading};
  for (const std::int64_t size : trailing) sizes.push_back(size);
  return sizes;
}

std::vector<TableShape> draw_huge_table(Draw& draw) {
  const Dims matrix = draw_huge_matrix(draw);
  return {draw.percent(50) ? TableShape{matrix[0], matrix[1], 500}
                           : TableShape{500, matrix[1], matrix[0]}};
}

void generate(Draw& draw, const Wish& wish, Case& spec) {
  const bool is_huge = wish.scale == Scale::Huge;
  const bool uniform = is_huge || draw.percent(60);
  const auto draw_member_rank = [&] {
    return is_huge ? 2 : 1 + draw.weighted({8, 62, 18, 6, 3, 3});
  };
  int rank = draw_member_rank();
  DType dtype = wish.dtype;
  DType index_dtype = draw.one_of(wish.index_dtypes);

  for (const TableShape& table :
       is_huge ? draw_huge_table(draw) : draw_tables(draw, wish.scale, uniform)) {
    const TensorType type{
        dtype, draw_member_sizes(draw, is_forward(spec) ? table.rows : table.indices, table.columns,
                                 rank)};
    add_input(spec, dense_operand(spec.op->parameters.front().name, type,
                                  is_huge ? draw_huge_values(draw, dtype)
                                          : draw_values(draw, type, Role::Terms)));
    add_input(spec, dense_operand("indices_group", {index_dtype, {table.indices}},
                                  is_huge ? draw_huge_indices(draw) : draw_indices(draw)));
    if (!is_forward(spec)) spec.option<IntList>("input_rows").push_back(table.rows);
    if (uniform) continue;
    rank = draw_member_rank();
    if (draw.percent(30)) dtype = draw.one_of(wish.dtypes);
    if (draw.percent(30)) index_dtype = draw.one_of(wish.index_dtypes);
  }
}

int count_members(const Case& spec) {
  return static_cast<int>(
      std::ranges::count(spec.inputs, spec.op->parameters.front().name, &Operand::name));
}

template <class T>
void erase_range(std::vector<T>& list, std::int64_t first, std::int64_t last) {
  last = std::min<std::int64_t>(last, std::ssize(list));
  if (first < last) list.erase(list.begin() + first, list.begin() + last);
}

void erase_members(Case& spec, std::int64_t begin, std::int64_t end) {
  const int members = count_members(spec);
  erase_range(spec.inputs, members + begin, members + end);
  erase_range(spec.inputs, begin, end);
  erase_range(spec.outputs, begin, end);
  if (!is_forward(spec)) erase_range(spec.option<IntList>("input_rows"), begin, end);
}

std::vector<Axis> axes(const Case& spec) {
  const std::string_view data = spec.op->parameters.front().name;
  const std::string_view result = spec.op->outputs.front();
  const std::string_view table = is_forward(spec) ? data : result;
  const std::string_view gathered = is_forward(spec) ? result : data;
  std::vector<Axis> all{{count_members(spec), erase_members}};
  for (int k = 0; k < count_members(spec); ++k) {
    all.push_back(make_axis(spec, {.dims = {{"indices_group", 0}, {gathered, 0}}, .member = k}));
    for (int d = 1; d < spec.inputs[k].sizes.size(); ++d) {
      all.push_back(
          make_axis(spec, {.dims = {{data, d}, {result, d}}, .member = k, .independent = true}));
    }
    all.push_back(make_axis(spec, {.dims = {{table, 0}},
                                   .numbered_by = {"indices_group"},
                                   .extent_option = "input_rows",
                                   .entry = k,
                                   .member = k}));
  }
  return all;
}

std::vector<Edit> simplifications(const Case& spec) {
  std::vector<Edit> edits;
  for (int k = 0; k < std::min<int>(count_members(spec), std::ssize(spec.outputs)); ++k) {
    for (int d = 1; d < spec.inputs[k].sizes.size(); ++d) {
      if (spec.inputs[k].sizes[d] != 1) continue;
      edits.emplace_back([k, d](Case& target) {
        squeeze(target.inputs[k], d);
        squeeze(target.outputs[k], d);
      });
    }
  }
  return edits;
}

}  // namespace

const Strategy kGroupIndexSelectStrategy{generate, axes, simplifications};

}  // namespace assay::fuzz
