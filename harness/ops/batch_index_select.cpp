#include "harness/ops/families.hpp"

namespace assay {
namespace {

constexpr std::string_view kPytorchDefinition =
    "def select(flat, out=None):\n"
    "    tables = flat.split([r * c for r, c in zip(input_rows, input_columns)])\n"
    "    runs = indices.split(input_num_indices)\n"
    "    parts = [table.reshape(r, c).index_select(0, run)\n"
    "             for table, r, c, run in zip(tables, input_rows, input_columns, runs)]\n"
    "    if permute_output_dim_0_1:\n"
    "        rows = None if out is None else out.view(len(runs[0]), sum(input_columns))\n"
    "        return torch.cat(parts, 1, out=rows).flatten()\n"
    "    return torch.cat([part.flatten() for part in parts], out=out)\n";

TableBatch tables_of(const Call& call) {
  const Case& spec = *call.spec;
  return {call.tensor("indices"), spec.option<IntList>("input_num_indices"),
          spec.option<IntList>("input_rows"), spec.option<IntList>("input_columns"),
          spec.option<bool>("permute_output_dim_0_1")};
}

std::vector<IndexRange> index_ranges(const Case& spec, std::size_t input) {
  if (spec.inputs[input].name != "indices") return {};
  const auto& counts = spec.option<IntList>("input_num_indices");
  const auto& rows = spec.option<IntList>("input_rows");
  // Never empty, for that would mean data.
  std::vector<IndexRange> ranges(1);
  for (std::size_t t = 0; t < std::min(counts.size(), rows.size()); ++t) {
    ranges.push_back({counts[t], rows[t]});
  }
  return ranges;
}

std::vector<TableRow> rows_in_batch(const Call& call) {
  const TableBatch batch = tables_of(call);
  const TensorView& inputs = call.tensor("inputs");
  std::vector<TableRow> rows;
  for_each_table(batch, [&](const TableSpan& table) {
    for (std::int64_t i = 0; i < table.num_indices; ++i) {
      const std::int64_t row = integer_at(batch.indices, table.index_start + i);
      const std::int64_t first = table.input_start + row * table.columns;
      rows.push_back(
          {inputs.address(first * inputs.strides[0]), table.columns * size_of(inputs.dtype)});
    }
  });
  return rows;
}

OpDefinition batch_op(std::string name, std::string_view data, std::string_view pytorch) {
  return {
      .name = std::move(name),
      .parameters = {{data, ParameterKind::Tensor},
                     {"indices", ParameterKind::Tensor},
                     {"input_num_indices", ParameterKind::IntList},
                     {"input_rows", ParameterKind::IntList},
                     {"input_columns", ParameterKind::IntList},
                     {"permute_output_dim_0_1", ParameterKind::Bool, false}},
      .mode =
          [](const Case& spec) {
            return spec.option<bool>("permute_output_dim_0_1") ? "permuted" : "end to end";
          },
      .index_ranges = index_ranges,
      .pytorch = std::string(kPytorchDefinition).append(pytorch),
  };
}

}  // namespace

std::vector<OpDefinition> batch_index_select_ops() {
  OpDefinition forward = batch_op("batch_index_select_dim0", "inputs", "expected = select(inputs)");
  forward.outputs = {"out"};
  forward.dtypes = kAllDTypes;
  forward.bind = [](const Call& call) {
    return BatchIndexSelect{call.tensor("inputs"), tables_of(call), call.output(0)};
  };
  forward.gather = {
      .table = "inputs", .indices = "indices", .only_copies = true, .lookups = rows_in_batch};
  forward.pytorch_into = std::string(kPytorchDefinition).append("select(inputs, out)");

  OpDefinition backward = batch_op("batch_index_select_dim0_backward", "grad",
                                   "x = grad.new_zeros(sum(r * c for r, c in zip(input_rows, "
                                   "input_columns)), requires_grad=True)\n"
                                   "(expected,) = torch.autograd.grad(select(x), x, grad)");
  backward.outputs = {"grad_inputs"};
  backward.dtypes = kFloatDTypes;
  backward.bind = [](const Call& call) {
    return BatchIndexSelectBackward{call.tensor("grad"), tables_of(call), call.output(0)};
  };
  return {forward, backward};
}

}  // namespace assay
