#include <algorithm>

#include "harness/draw/values.hpp"
#include "harness/edit/layout.hpp"
#include "ops/index_select/index_select.hpp"
#include "ops/index_select/table_generator.hpp"

namespace assay::ops::index_select::batch {
namespace {

constexpr std::array<std::string_view, 3> kLists{"input_num_indices", "input_rows",
                                                 "input_columns"};

bool is_forward(const Case& test_case) { return !test_case.op->gradient_of; }

/// Either the tables or the gathered rows add up to more than 2^31 elements.
std::vector<TableShape> draw_huge_tables(Draw& draw, bool is_forward, bool permuted) {
  // Only the forward result stays small enough to judge when one table holds nearly everything.
  if (permuted || (is_forward && draw.percent(75))) {
    // Offsets within the first table pass 2^31, and so does the start of the second.
    const Dims matrix = draw_huge_matrix(draw);
    return {{matrix[0], matrix[1], 500}, {8, draw.between(1, 100), permuted ? 500 : 8}};
  }
  const std::int64_t columns = draw.between(500, 1100);
  constexpr std::int64_t kLong = 2000;
  const TableShape table =
      draw.percent(50) ? TableShape{kLong, columns, 8} : TableShape{8, columns, kLong};
  return std::vector<TableShape>(kHugeElements / (kLong * columns) + 1, table);
}

/// Empty if the three lists do not describe tables.
std::vector<TableSpan> tables_of(const Case& test_case) {
  const auto& counts = test_case.option<IntList>(kLists[0]);
  const auto is_sound = [&](std::string_view name) {
    const auto& list = test_case.option<IntList>(name);
    return list.size() == counts.size() && std::ranges::all_of(list, [](auto n) { return n >= 0; });
  };
  std::vector<TableSpan> tables;
  if (!std::ranges::all_of(kLists, is_sound)) return tables;
  for_each_table({{},
                  counts,
                  test_case.option<IntList>(kLists[1]),
                  test_case.option<IntList>(kLists[2]),
                  test_case.option<bool>("permute_output_dim_0_1")},
                 [&](const TableSpan& table) { tables.push_back(table); });
  return tables;
}

/// Removes a range from one of a table's extents, or from the list of tables.
struct Cut {
  enum class Of { Indices, Rows, Columns, Tables } of;  // The first three in the order of kLists.
  std::int64_t table;                                   ///< -1 for all of them.
  std::int64_t begin, end;

  bool removes(Of extent, std::int64_t t, std::int64_t position) const {
    if (of == Of::Tables) return t >= begin && t < end;
    return of == extent && (table < 0 || t == table) && position >= begin && position < end;
  }
};

/// Cuts the literals of a flat operand, in which `for_each_cell(visit)` calls
/// `visit(position, removed)`. Without literals only the length matters, and refitting sets that.
template <class ForEachCell>
void cut_literals(Operand& operand, ForEachCell for_each_cell) {
  if (!operand.values.literals || operand.sizes.size() != 1) return;
  std::vector<bool> kept(operand.numel(), true);
  for_each_cell([&](std::int64_t position, bool removed) {
    if (removed && position < std::ssize(kept)) kept[position] = false;
  });
  filter(operand, 0, std::ranges::count(kept, true), [&](std::int64_t i) { return kept[i]; });
}

/// The elements that the lists call for in the data input and in indices.
std::array<std::int64_t, 2> lengths_of(const Case& test_case) {
  std::array<std::int64_t, 2> lengths{};
  for (const TableSpan& table : tables_of(test_case)) {
    lengths[0] += (is_forward(test_case) ? table.rows : table.num_indices) * table.columns;
    lengths[1] += table.num_indices;
  }
  return lengths;
}

void cut_operands(Case& test_case, const Cut& cut) {
  using enum Cut::Of;
  const std::vector<TableSpan> tables = tables_of(test_case);
  const bool forward = is_forward(test_case);
  if (cut.of == Rows) {
    const TableSpan& table = tables[cut.table];
    renumber(test_case.inputs[1], cut.begin, cut.end, false, table.index_start,
             table.index_start + table.num_indices);
  }
  cut_literals(test_case.inputs[0], [&](auto visit) {
    for (std::int64_t t = 0; t < std::ssize(tables); ++t) {
      const TableSpan& table = tables[t];
      for (std::int64_t r = 0; r < (forward ? table.rows : table.num_indices); ++r) {
        const std::int64_t start = forward ? table.input_start + r * table.columns
                                           : table.output_start + r * table.output_pitch;
        for (std::int64_t c = 0; c < table.columns; ++c) {
          visit(start + c,
                cut.removes(forward ? Rows : Indices, t, r) || cut.removes(Columns, t, c));
        }
      }
    }
  });
  cut_literals(test_case.inputs[1], [&](auto visit) {
    for (std::int64_t t = 0; t < std::ssize(tables); ++t) {
      for (std::int64_t i = 0; i < tables[t].num_indices; ++i) {
        visit(tables[t].index_start + i, cut.removes(Indices, t, i));
      }
    }
  });
}

void apply(Case& test_case, const Cut& cut) {
  const auto before = lengths_of(test_case);
  cut_operands(test_case, cut);
  for (std::size_t k = 0; k < kLists.size(); ++k) {
    auto& list = test_case.option<IntList>(kLists[k]);
    if (cut.of == Cut::Of::Tables) list.erase(list.begin() + cut.begin, list.begin() + cut.end);
    for (std::int64_t t = 0; static_cast<std::size_t>(cut.of) == k && t < std::ssize(list); ++t) {
      if (cut.table < 0 || t == cut.table)
        list[t] = std::max<std::int64_t>(list[t] - (cut.end - cut.begin), 0);
    }
  }
  const auto after = lengths_of(test_case);
  for (std::size_t i = 0; i < after.size(); ++i) {
    Operand& input = test_case.inputs[i];
    if (!input.values.literals) erase(input, 0, 0, before[i] - after[i]);
  }
}

}  // namespace

void generate(Draw& draw, const CaseRequest& request, Case& test_case) {
  const bool is_huge = request.scale == Scale::Huge;
  const bool permuted = test_case.option<bool>("permute_output_dim_0_1") =
      (!is_huge || is_forward(test_case)) && draw.percent(45);
  std::int64_t indices = 0;
  std::int64_t elements = 0;
  for (const TableShape& table : is_huge ? draw_huge_tables(draw, is_forward(test_case), permuted)
                                         : draw_tables(draw, request.scale, permuted)) {
    test_case.option<IntList>("input_num_indices").push_back(table.indices);
    test_case.option<IntList>("input_rows").push_back(table.rows);
    test_case.option<IntList>("input_columns").push_back(table.columns);
    indices += table.indices;
    elements += (is_forward(test_case) ? table.rows : table.indices) * table.columns;
  }
  const TensorType data{request.dtype, {elements}};
  add_input(test_case,
            dense_operand(test_case.op->parameters.front().name, data,
                          is_large(request.scale) ? draw_huge_values(draw, request.dtype)
                                                  : draw_values(draw, data, Role::Terms)));
  if (const std::vector<TableSpan> tables = tables_of(test_case); is_huge && tables.size() == 2) {
    test_case.inputs.front().values = draw_huge_table_values(draw, request.dtype, tables[0].columns,
                                                             elements - tables[1].input_start);
  }
  const DType index_dtype = draw.one_of(request.index_dtypes);
  add_input(test_case,
            dense_operand("indices", {index_dtype, {indices}},
                          is_large(request.scale) ? draw_huge_indices(draw) : draw_indices(draw)));
}

std::vector<Axis> axes(const Case& test_case) {
  using enum Cut::Of;
  const std::vector<TableSpan> tables = tables_of(test_case);
  const bool permuted = test_case.option<bool>("permute_output_dim_0_1");
  std::vector<Axis> all;
  const auto add = [&](std::int64_t extent, Cut::Of of, std::int64_t table) {
    all.push_back({extent, [=](Case& target, std::int64_t begin, std::int64_t end) {
                     apply(target, {of, table, begin, end});
                   }});
  };
  add(std::ssize(tables), Tables, -1);
  if (!permuted) {
    all[0].locate = [tables, forward = is_forward(test_case)](std::int64_t t) {
      return std::vector<OperandPosition>{{forward ? 0U : 2U, 0, tables[t].input_start},
                                          {1, 0, tables[t].index_start},
                                          {forward ? 2U : 0U, 0, tables[t].output_start}};
    };
  }
  if (permuted && !tables.empty()) add(tables[0].num_indices, Indices, -1);
  for (std::int64_t t = 0; t < std::ssize(tables); ++t) {
    if (!permuted) add(tables[t].num_indices, Indices, t);
    add(tables[t].columns, Columns, t);
    add(tables[t].rows, Rows, t);
  }
  return all;
}

}  // namespace assay::ops::index_select::batch
