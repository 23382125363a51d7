#include <algorithm>

#include "harness/draw/values.hpp"
#include "harness/edit/layout.hpp"
#include "ops/index_select/index_select.hpp"
#include "ops/index_select/table_generator.hpp"

namespace assay::ops::index_select::group {
namespace {

bool is_forward(const Case& test_case) { return !test_case.op->gradient_of; }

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

int count_members(const Case& test_case) {
  return static_cast<int>(
      std::ranges::count(test_case.inputs, test_case.op->parameters.front().name, &Operand::name));
}

template <class T>
void erase_range(std::vector<T>& list, std::int64_t first, std::int64_t last) {
  last = std::min<std::int64_t>(last, std::ssize(list));
  if (first < last) list.erase(list.begin() + first, list.begin() + last);
}

void erase_members(Case& test_case, std::int64_t begin, std::int64_t end) {
  const int members = count_members(test_case);
  erase_range(test_case.inputs, members + begin, members + end);
  erase_range(test_case.inputs, begin, end);
  erase_range(test_case.outputs, begin, end);
  if (!is_forward(test_case)) erase_range(test_case.option<IntList>("input_rows"), begin, end);
}

}  // namespace

void generate(Draw& draw, const CaseRequest& request, Case& test_case) {
  const bool is_huge = request.scale == Scale::Huge;
  const bool uniform = is_huge || draw.percent(60);
  const auto draw_member_rank = [&] {
    return is_huge ? 2 : 1 + draw.weighted({8, 62, 18, 6, 3, 3});
  };
  int rank = draw_member_rank();
  DType dtype = request.dtype;
  DType index_dtype = draw.one_of(request.index_dtypes);

  for (const TableShape& table :
       is_huge ? draw_huge_table(draw) : draw_tables(draw, request.scale, uniform)) {
    const TensorType type{
        dtype, draw_member_sizes(draw, is_forward(test_case) ? table.rows : table.indices,
                                 table.columns, rank)};
    add_input(test_case,
              dense_operand(test_case.op->parameters.front().name, type,
                            is_large(request.scale) ? draw_huge_values(draw, dtype)
                                                    : draw_values(draw, type, Role::Terms)));
    if (is_huge && is_forward(test_case))
      test_case.inputs.front().values = draw_huge_table_values(draw, dtype, table.columns);
    add_input(test_case, dense_operand("indices_group", {index_dtype, {table.indices}},
                                       is_large(request.scale) ? draw_huge_indices(draw)
                                                               : draw_indices(draw)));
    if (!is_forward(test_case)) test_case.option<IntList>("input_rows").push_back(table.rows);
    if (uniform) continue;
    rank = draw_member_rank();
    if (draw.percent(30)) dtype = draw.one_of(request.dtypes);
    if (draw.percent(30)) index_dtype = draw.one_of(request.index_dtypes);
  }
}

std::vector<Axis> axes(const Case& test_case) {
  const std::string_view data = test_case.op->parameters.front().name;
  const std::string_view result = test_case.op->outputs.front();
  const std::string_view table = is_forward(test_case) ? data : result;
  const std::string_view gathered = is_forward(test_case) ? result : data;
  std::vector<Axis> all{{count_members(test_case), erase_members}};
  for (int k = 0; k < count_members(test_case); ++k) {
    all.push_back(
        make_axis(test_case, {.dims = {{"indices_group", 0}, {gathered, 0}}, .member = k}));
    for (int d = 1; d < test_case.inputs[k].sizes.size(); ++d) {
      all.push_back(make_axis(
          test_case, {.dims = {{data, d}, {result, d}}, .member = k, .independent = true}));
    }
    all.push_back(make_axis(test_case, {.dims = {{table, 0}},
                                        .numbered_by = {"indices_group"},
                                        .extent_option = "input_rows",
                                        .entry = k,
                                        .member = k}));
  }
  return all;
}

std::vector<Edit> simplifications(const Case& test_case) {
  std::vector<Edit> edits;
  for (int k = 0; k < std::min<int>(count_members(test_case), std::ssize(test_case.outputs)); ++k) {
    for (int d = 1; d < test_case.inputs[k].sizes.size(); ++d) {
      if (test_case.inputs[k].sizes[d] != 1) continue;
      edits.emplace_back([k, d](Case& target) {
        squeeze(target.inputs[k], d);
        squeeze(target.outputs[k], d);
      });
    }
  }
  return edits;
}

}  // namespace assay::ops::index_select::group
