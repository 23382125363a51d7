#include <algorithm>

#include "harness/ops/families.hpp"

namespace assay {
namespace {

std::vector<IndexRange> index_ranges(const Case& spec, std::size_t input) {
  const Operand& operand = spec.inputs[input];
  if (operand.name != "indices_group") return {};
  const std::ptrdiff_t member = &operand - spec.find("indices_group");
  std::int64_t rows = 0;
  if (spec.op->parameter("input_rows")) {
    const auto& all_rows = spec.option<IntList>("input_rows");
    if (member < std::ssize(all_rows)) rows = all_rows[member];
  } else if (const Operand& table = spec.inputs[member];
             table.name == "input_group" && !table.sizes.empty()) {
    rows = table.sizes[0];
  }
  return {{operand.numel(), rows}};
}

/// "uniform" where all members share dtypes, rank and number of indices, as FBGEMM needs on a GPU.
std::string describe_mode(const Case& spec) {
  const auto differ = [](const Operand& a, const Operand& b) {
    return a.name == b.name && (a.dtype != b.dtype || a.sizes.size() != b.sizes.size() ||
                                (a.name == "indices_group" && a.sizes != b.sizes));
  };
  return std::ranges::adjacent_find(spec.inputs, differ) == spec.inputs.end() ? "uniform" : "mixed";
}

std::vector<TableRow> rows_in_group(const Call& call) {
  const auto tables = call.list("input_group"), indices = call.list("indices_group");
  std::vector<TableRow> rows;
  for (std::size_t k = 0; k < tables.size(); ++k) {
    for (std::int64_t i = 0; i < indices[k].numel(); ++i) {
      rows.push_back(table_row(tables[k], integer_at(indices[k], i)));
    }
  }
  return rows;
}

OpDefinition group_op(std::string name, std::string_view data, std::string pytorch) {
  return {.name = std::move(name),
          .parameters = {{data, ParameterKind::TensorList},
                         {"indices_group", ParameterKind::TensorList}},
          .returns_list = true,
          .mode = describe_mode,
          .index_ranges = index_ranges,
          .pytorch = std::move(pytorch)};
}

}  // namespace

std::vector<OpDefinition> group_index_select_ops() {
  OpDefinition forward =
      group_op("group_index_select_dim0", "input_group",
               "expected = [x.index_select(0, i) for x, i in zip(input_group, indices_group)]");
  forward.outputs = {"out"};
  forward.dtypes = kAllDTypes;
  forward.bind = [](const Call& call) {
    return GroupIndexSelect{call.list("input_group"), call.list("indices_group"), call.outputs};
  };
  forward.gather = {.table = "input_group",
                    .indices = "indices_group",
                    .only_copies = true,
                    .lookups = rows_in_group};

  OpDefinition backward =
      group_op("group_index_select_dim0_backward", "grad_group",
               "expected = [g.new_zeros(rows, *g.shape[1:]).index_add_(0, i, g)\n"
               "            for g, i, rows in zip(grad_group, indices_group, input_rows)]");
  backward.parameters.push_back({"input_rows", ParameterKind::IntList});
  backward.outputs = {"grad_input_group"};
  backward.dtypes = kFloatDTypes;
  backward.bind = [](const Call& call) {
    return GroupIndexSelectBackward{call.list("grad_group"), call.list("indices_group"),
                                    call.spec->option<IntList>("input_rows"), call.outputs};
  };
  return {forward, backward};
}

}  // namespace assay
