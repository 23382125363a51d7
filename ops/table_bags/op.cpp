#include "assay/reference.hpp"
#include "harness/case/in_place.hpp"
#include "ops/common/core_op.hpp"
#include "ops/table_bags/table_bags.hpp"

namespace assay::ops::table_bags {
namespace {

using enum ParameterKind;

constexpr std::string_view kPoolDefinition =
    "def pool(tables, mode=0, factors=None):\n"
    "    batch, pooled = (len(offsets) - 1) // len(tables), []\n"
    "    for t, table in enumerate(tables):\n"
    "        starts = offsets[t * batch : (t + 1) * batch + 1].long()\n"
    "        span, sizes = slice(int(starts[0]), int(starts[-1])), starts.diff()\n"
    "        rows = table[indices[span].long()]\n"
    "        if factors is not None:\n"
    "            rows = rows * factors[span, None]\n"
    "        samples = torch.repeat_interleave(sizes)\n"
    "        sums = rows.new_zeros(batch, table.shape[1]).index_add(0, samples, rows)\n"
    "        pooled.append(sums / sizes.clamp(min=1)[:, None] if mode == 1 else sums)\n"
    "    return torch.cat(pooled, 1)\n";

PyTorchCode with_pool(std::string_view code) { return {std::string(kPoolDefinition).append(code)}; }

std::int64_t mode_number(const Case& test_case) {
  return test_case.op->parameter("mode") ? test_case.option<std::int64_t>("mode") : 0;
}

TableBags bags_of(const Call& call) {
  return {call.tensor("indices"), call.tensor("offsets"),
          to_table_mode(mode_number(*call.test_case)), call.optional_tensor("per_sample_weights")};
}

std::string describe_mode(const Case& test_case) {
  const std::int64_t mode = mode_number(test_case);
  if (mode != 0) return mode == 1 ? "mean" : "invalid";
  return test_case.find("per_sample_weights") ? "weighted sum" : "sum";
}

/// The rows that are looked up, in the tables and in their state.
std::vector<TableRow> rows_in_tables(const Call& call) {
  const TableBags bags = bags_of(call);
  std::vector<TableRow> rows;
  for (const std::span<const TensorView> tables : {call.list("weights"), call.list("state")}) {
    for (std::int64_t t = 0; t < std::ssize(tables); ++t) {
      const std::int64_t batch = bags.count() / std::ssize(tables);
      for (std::int64_t i = bags.start(t * batch), end = bags.start((t + 1) * batch); i < end; ++i)
        rows.push_back(table_row(tables[t], integer_at(bags.indices, i)));
    }
  }
  return rows;
}

template <class Base>
class TablesOp : public Base {
 public:
  using Base::Base;

  std::string mode(const Case& test_case) const override { return describe_mode(test_case); }
  std::vector<IndexRange> index_ranges(const Case& test_case, std::size_t input) const override {
    return ranges_of(test_case, input);
  }
  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override {
    table_bags::generate(draw, request, test_case);
  }
  std::vector<Axis> axes(const Case& test_case) const override {
    return table_bags::axes(test_case);
  }
  std::vector<Edit> simplifications(const Case& test_case) const override {
    return table_bags::simplifications(test_case);
  }
  std::optional<Axis> batch_axis(const Case& test_case) const override {
    return this->parameter("grad") ? std::nullopt : std::optional(sample_axis(test_case));
  }
  Gather gather() const override {
    if (!this->parameter("weights")) return {};
    return {.table = "weights", .indices = "indices"};
  }
  std::vector<TableRow> lookups(const Call& call) const override { return rows_in_tables(call); }
};

const Parameter kWeights{"weights", TensorList}, kGrad{"grad", Tensor};
const Parameter kIndices{"indices", Tensor}, kOffsets{"offsets", Tensor};
const Parameter kMode{"mode", Int, std::int64_t{0}};
const Parameter kSampleWeights{"per_sample_weights", OptionalTensor};

class Forward : public TablesOp<CoreOp<TableBatchedEmbeddingBag>> {
 public:
  Forward()
      : TablesOp({"table_batched_embedding_bag",
                  {kWeights, kIndices, kOffsets, kMode, kSampleWeights},
                  {"output"},
                  float_dtypes()}) {}

  TableBatchedEmbeddingBag to_struct(const Call& call) const override {
    return {call.list("weights"), bags_of(call), call.output(0)};
  }

  PyTorchCode pytorch_code() const override {
    return with_pool("expected = pool(weights, mode, per_sample_weights)");
  }
};

class Backward : public TablesOp<CoreOp<TableBatchedEmbeddingBagBackward>> {
 public:
  explicit Backward(const Op& forward)
      : TablesOp({.name = "table_batched_embedding_bag_backward",
                  .parameters = {kGrad,
                                 kIndices,
                                 kOffsets,
                                 {"table_rows", IntList},
                                 {"table_widths", IntList},
                                 kMode,
                                 kSampleWeights},
                  .outputs = {"grad_weights"},
                  .dtypes = float_dtypes(),
                  .returns_list = true}) {
    gradient_of = {&forward, {"weights"}, {"grad"}};
  }

  TableBatchedEmbeddingBagBackward to_struct(const Call& call) const override {
    return {call.tensor("grad"), bags_of(call),
            call.test_case->option<assay::IntList>("table_rows"),
            call.test_case->option<assay::IntList>("table_widths"), call.outputs};
  }

  PyTorchCode pytorch_code() const override {
    return with_pool(
        "tables = [grad.new_zeros(*x, requires_grad=True) for x in zip(table_rows, table_widths)]\n"
        "expected = torch.autograd.grad(pool(tables, mode, per_sample_weights), tables, grad)");
  }
};

class SampleWeightsBackward
    : public TablesOp<CoreOp<TableBatchedEmbeddingBagPerSampleWeightsBackward>> {
 public:
  explicit SampleWeightsBackward(const Op& forward)
      : TablesOp({"table_batched_embedding_bag_per_sample_weights_backward",
                  {kGrad, kWeights, kIndices, kOffsets},
                  {"grad_per_sample_weights"},
                  float_dtypes()}) {
    gradient_of = {&forward, {"per_sample_weights"}, {"grad"}};
  }

  TableBatchedEmbeddingBagPerSampleWeightsBackward to_struct(const Call& call) const override {
    return {call.tensor("grad"), call.list("weights"), bags_of(call), call.output(0)};
  }

  PyTorchCode pytorch_code() const override {
    return with_pool(
        "factors = grad.new_ones(indices.shape, requires_grad=True)\n"
        "(expected,) = torch.autograd.grad(pool(weights, 0, factors), factors, grad)");
  }
};

class Quantized : public TablesOp<CoreOp<QuantizedEmbeddingBag>> {
 public:
  Quantized()
      : TablesOp({"quantized_embedding_bag",
                  {kWeights, {"bits", Int}, kIndices, kOffsets, kMode, kSampleWeights},
                  {"output"},
                  {DType::U8}}) {
    parameters.back().has_fixed_dtype = true;
  }

  QuantizedEmbeddingBag to_struct(const Call& call) const override {
    return {call.list("weights"), call.test_case->option<std::int64_t>("bits"), bags_of(call),
            call.output(0)};
  }

  std::string mode(const Case& test_case) const override {
    return fmt::format("{} bits, {}", test_case.option<std::int64_t>("bits"),
                       describe_mode(test_case));
  }

  PyTorchCode pytorch_code() const override {
    return with_pool(
        "def decode(table):\n"
        "    kind = torch.float32 if bits == 8 else torch.float16\n"
        "    end = table.shape[1] - 2 * kind.itemsize\n"
        "    pairs = table[:, end:].flatten().clone().view(kind).view(-1, 2).double()\n"
        "    codes = table[:, :end, None].long() >> torch.arange(0, 8, bits) & 2**bits - 1\n"
        "    return codes.flatten(1) * pairs[:, :1] + pairs[:, 1:]\n"
        "expected = pool([decode(table) for table in weights], mode, per_sample_weights)");
  }

 private:
  /// The reference gives only f32, and LibTorch's f64 is precise enough for that.
  std::optional<std::vector<OwnedTensor>> reference_values(const Call&) const override {
    return std::nullopt;
  }
};

/// Its struct holds the working copies. The checks, the oracle and the bounds need the inputs in
/// their place, so it is no CoreOp.
class Update : public TablesOp<AtenOp>, public HasCoreStruct {
 public:
  Update()
      : TablesOp({.name = "table_batched_embedding_bag_update",
                  .parameters = {{.name = "weights", .kind = TensorList, .access = Access::InPlace},
                                 {.name = "state",
                                  .kind = TensorList,
                                  .has_fixed_dtype = true,
                                  .access = Access::InPlace},
                                 kGrad,
                                 kIndices,
                                 kOffsets,
                                 {"lr", Float},
                                 {"optimizer", String, std::string("sgd"),
                                  std::vector<std::string>(kOptimizerNames.begin(),
                                                           kOptimizerNames.end())},
                                 {"eps", Float, 1e-8},
                                 kMode,
                                 kSampleWeights},
                  .outputs = {"weights", "state"},
                  .dtypes = float_dtypes(),
                  .overwritten = 2}) {}

  AnyOp to_any_op(const Call& call) const override { return to_struct(call, call.outputs); }

  std::vector<TensorType> output_types(const Call& call) const override {
    const std::vector<OutputView> before = first_values(call);
    assay::validate(to_struct(call, before));
    std::vector<TensorType> types;
    std::ranges::transform(before, std::back_inserter(types), &OutputView::type);
    return types;
  }

  void validate_values(const Call& call) const override {
    assay::validate_values(to_struct(call, first_values(call)));
  }

  aten::Baseline baseline(const Call& call) const override {
    return baseline_of(to_struct(call, call.outputs));
  }

  std::string mode(const Case& test_case) const override {
    return test_case.option<std::string>("optimizer") + ", " + describe_mode(test_case);
  }

  /// A state must not turn negative.
  std::vector<PatternStep> tight_values(const Case& test_case, std::size_t input) const override {
    if (test_case.inputs[input].name == "state") return {};
    return Op::tight_values(test_case, input);
  }

  PyTorchCode pytorch_code() const override {
    return with_pool(
        "tables = [table.clone().requires_grad_() for table in weights]\n"
        "grads = torch.autograd.grad(pool(tables, mode, per_sample_weights), tables, grad)\n"
        "expected, sums = [table.clone() for table in weights], [each.clone() for each in state]\n"
        "ends = offsets[torch.arange(len(tables) + 1) * len(grad)].tolist()\n"
        "for t, g in enumerate(grads):\n"
        "    rows = indices[ends[t] : ends[t + 1]].long().unique()\n"
        "    g, divisor = g[rows], 1\n"
        "    if optimizer != \"sgd\" and g.numel() > 0:\n"
        "        gain = g * g if optimizer == \"adagrad\" else (g * g).mean(1)\n"
        "        total = sums[t][rows] + gain\n"
        "        sums[t][rows] = total.float()\n"
        "        divisor = total.sqrt().view(len(rows), -1) + eps\n"
        "    expected[t][rows] = (expected[t][rows] - lr * g / divisor).to(g.dtype)\n"
        "expected += sums");
  }

 private:
  /// The tables and their state as the inputs hold them. They are only to be read.
  static std::vector<OutputView> first_values(const Call& call) {
    std::vector<OutputView> views;
    for (const char* name : {"weights", "state"}) {
      for (const TensorView& view : call.list(name))
        views.push_back({const_cast<void*>(view.data), view.dtype, view.sizes, view.strides});
    }
    return views;
  }

  /// `written` holds the tables, and then their state.
  static TableBatchedEmbeddingBagUpdate to_struct(const Call& call,
                                                  std::span<const OutputView> written) {
    const Case& test_case = *call.test_case;
    const std::size_t tables = call.list("weights").size();
    return {written.first(tables),
            written.subspan(tables),
            call.tensor("grad"),
            bags_of(call),
            test_case.option<double>("lr"),
            to_optimizer(test_case.option<std::string>("optimizer")),
            test_case.option<double>("eps")};
  }

  aten::Tensors oracle(const Call& call) const override {
    return oracle_of(to_struct(call, first_values(call)));
  }

  std::vector<Bounds> bounds(const Call& call, const Allowances& allowances) const override {
    return bounds_of(to_struct(call, first_values(call)), allowances);
  }

  /// The reference rounds to the operands' dtypes, so it can judge only f64 tables.
  std::optional<std::vector<OwnedTensor>> reference_values(const Call& call) const override {
    if (call.test_case->dtype() != DType::F64) return std::nullopt;
    std::vector<OwnedTensor> copies;
    std::vector<OutputView> views;
    for (const OutputView& view : first_values(call)) {
      views.push_back(copies.emplace_back(allocate_tensor(view.type())).view);
      copy_elements(view, views.back());
    }
    reference::run(to_struct(call, views));
    return copies;
  }
};

}  // namespace

OpFamily family() {
  OpFamily family{.workloads = workloads, .suite_order = 1};
  const Op& forward = family.add<Forward>();
  family.add<Backward>(forward);
  family.add<SampleWeightsBackward>(forward);
  family.add<Quantized>();
  family.add<Update>();
  return family;
}

}  // namespace assay::ops::table_bags
