#include <algorithm>

#include "ops/common/core_op.hpp"
#include "ops/index_select/index_select.hpp"

namespace assay::ops::index_select::group {
namespace {

std::vector<IndexRange> ranges_of(const Case& test_case, std::size_t input) {
  const Operand& operand = test_case.inputs[input];
  if (operand.name != "indices_group") return {};
  const std::ptrdiff_t member = &operand - test_case.find("indices_group");
  std::int64_t rows = 0;
  if (test_case.op->parameter("input_rows")) {
    const auto& all_rows = test_case.option<IntList>("input_rows");
    if (member < std::ssize(all_rows)) rows = all_rows[member];
  } else if (const Operand& table = test_case.inputs[member];
             table.name == "input_group" && !table.sizes.empty()) {
    rows = table.sizes[0];
  }
  return {{operand.numel(), rows}};
}

/// "uniform" where all members share dtypes, rank and number of indices, as FBGEMM needs on a GPU.
std::string describe_mode(const Case& test_case) {
  const auto differ = [](const Operand& a, const Operand& b) {
    return a.name == b.name && (a.dtype != b.dtype || a.sizes.size() != b.sizes.size() ||
                                (a.name == "indices_group" && a.sizes != b.sizes));
  };
  return std::ranges::adjacent_find(test_case.inputs, differ) == test_case.inputs.end() ? "uniform"
                                                                                        : "mixed";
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

const Parameter kIndices{"indices_group", ParameterKind::TensorList};

template <class Struct>
class GroupOp : public CoreOp<Struct> {
 public:
  explicit GroupOp(Schema schema) : CoreOp<Struct>(std::move(schema)) { this->returns_list = true; }

  std::string mode(const Case& test_case) const override { return describe_mode(test_case); }

  std::vector<IndexRange> index_ranges(const Case& test_case, std::size_t input) const override {
    return ranges_of(test_case, input);
  }

  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override {
    group::generate(draw, request, test_case);
  }

  std::vector<Axis> axes(const Case& test_case) const override { return group::axes(test_case); }

  std::vector<Edit> simplifications(const Case& test_case) const override {
    return group::simplifications(test_case);
  }
};

class Forward : public GroupOp<GroupIndexSelect> {
 public:
  Forward()
      : GroupOp({"group_index_select_dim0",
                 {{"input_group", ParameterKind::TensorList}, kIndices},
                 {"out"},
                 all_dtypes()}) {}

  GroupIndexSelect to_struct(const Call& call) const override {
    return {call.list("input_group"), call.list("indices_group"), call.outputs};
  }

  Gather gather() const override {
    return {.table = "input_group", .indices = "indices_group", .only_copies = true};
  }
  std::vector<TableRow> lookups(const Call& call) const override { return rows_in_group(call); }

  PyTorchCode pytorch_code() const override {
    return {"expected = [x.index_select(0, i) for x, i in zip(input_group, indices_group)]"};
  }
};

class Backward : public GroupOp<GroupIndexSelectBackward> {
 public:
  explicit Backward(const Op& forward)
      : GroupOp({"group_index_select_dim0_backward",
                 {{"grad_group", ParameterKind::TensorList},
                  kIndices,
                  {"input_rows", ParameterKind::IntList}},
                 {"grad_input_group"},
                 float_dtypes()}) {
    gradient_of = {&forward, {"input_group"}, {"grad_group"}};
  }

  GroupIndexSelectBackward to_struct(const Call& call) const override {
    return {call.list("grad_group"), call.list("indices_group"),
            call.test_case->option<IntList>("input_rows"), call.outputs};
  }

  PyTorchCode pytorch_code() const override {
    return {
        "expected = [g.new_zeros(rows, *g.shape[1:]).index_add_(0, i, g)\n"
        "            for g, i, rows in zip(grad_group, indices_group, input_rows)]"};
  }
};

}  // namespace

void add_ops(OpFamily& family) { family.add<Backward>(family.add<Forward>()); }

}  // namespace assay::ops::index_select::group
