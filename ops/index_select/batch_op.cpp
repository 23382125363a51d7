#include "ops/common/core_op.hpp"
#include "ops/index_select/index_select.hpp"

namespace assay::ops::index_select::batch {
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
  const Case& test_case = *call.test_case;
  return {call.tensor("indices"), test_case.option<IntList>("input_num_indices"),
          test_case.option<IntList>("input_rows"), test_case.option<IntList>("input_columns"),
          test_case.option<bool>("permute_output_dim_0_1")};
}

std::vector<IndexRange> ranges_of(const Case& test_case, std::size_t input) {
  if (test_case.inputs[input].name != "indices") return {};
  const auto& counts = test_case.option<IntList>("input_num_indices");
  const auto& rows = test_case.option<IntList>("input_rows");
  // Never empty, because an empty list marks an input as data.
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

std::vector<Parameter> parameters_with(std::string data) {
  return {{std::move(data), ParameterKind::Tensor},
          {"indices", ParameterKind::Tensor},
          {"input_num_indices", ParameterKind::IntList},
          {"input_rows", ParameterKind::IntList},
          {"input_columns", ParameterKind::IntList},
          {"permute_output_dim_0_1", ParameterKind::Bool, false}};
}

template <class Struct>
class BatchOp : public CoreOp<Struct> {
 public:
  using CoreOp<Struct>::CoreOp;

  Struct to_struct(const Call& call) const override {
    return {call.inputs.front(), tables_of(call), call.output(0)};
  }

  std::string mode(const Case& test_case) const override {
    return test_case.option<bool>("permute_output_dim_0_1") ? "permuted" : "end to end";
  }

  std::vector<IndexRange> index_ranges(const Case& test_case, std::size_t input) const override {
    return ranges_of(test_case, input);
  }

  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override {
    batch::generate(draw, request, test_case);
  }

  std::vector<Axis> axes(const Case& test_case) const override { return batch::axes(test_case); }
};

class Forward : public BatchOp<BatchIndexSelect> {
 public:
  Forward()
      : BatchOp({"batch_index_select_dim0", parameters_with("inputs"), {"out"}, all_dtypes()}) {}

  Gather gather() const override {
    return {.table = "inputs", .indices = "indices", .only_copies = true};
  }
  std::vector<TableRow> lookups(const Call& call) const override { return rows_in_batch(call); }

  PyTorchCode pytorch_code() const override {
    const std::string definition(kPytorchDefinition);
    return {definition + "expected = select(inputs)", definition + "select(inputs, out)"};
  }
};

class Backward : public BatchOp<BatchIndexSelectBackward> {
 public:
  explicit Backward(const Op& forward)
      : BatchOp({"batch_index_select_dim0_backward",
                 parameters_with("grad"),
                 {"grad_inputs"},
                 float_dtypes()}) {
    gradient_of = {&forward, {"inputs"}, {"grad"}};
  }

  PyTorchCode pytorch_code() const override {
    return {std::string(kPytorchDefinition) +
            "x = grad.new_zeros(sum(r * c for r, c in zip(input_rows, input_columns)), "
            "requires_grad=True)\n"
            "(expected,) = torch.autograd.grad(select(x), x, grad)"};
  }
};

}  // namespace

void add_ops(OpFamily& family) { family.add<Backward>(family.add<Forward>()); }

}  // namespace assay::ops::index_select::batch
