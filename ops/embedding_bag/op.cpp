#include <array>

#include "harness/autograd/forward_pass.hpp"
#include "ops/common/core_op.hpp"
#include "ops/embedding_bag/embedding_bag.hpp"

namespace assay::ops::embedding_bag {
namespace {

using enum ParameterKind;

constexpr std::string_view kPytorchDefinition =
    "def bag(weight, mode=0, per_sample_weights=None, by_freq=False, sparse=False):\n"
    "    flat = indices.contiguous().flatten()\n"
    "    if offsets is None:\n"
    "        starts, closed = torch.arange(0, len(flat), indices.shape[1]), False\n"
    "    else:\n"
    "        starts, closed = offsets.contiguous(), include_last_offset\n"
    "    scales = None if per_sample_weights is None else per_sample_weights.flatten()\n"
    "    return torch._embedding_bag(\n"
    "        weight, flat, starts, by_freq, mode, sparse, scales, closed, padding_idx)\n";

Bags bags_of(const Call& call) {
  return {call.tensor("indices"), call.optional_tensor("offsets"),
          call.test_case->option<bool>("include_last_offset"),
          call.test_case->option<std::int64_t>("padding_idx")};
}

std::int64_t mode_number(const Case& test_case) {
  return test_case.op->parameter("mode") ? test_case.option<std::int64_t>("mode") : 0;
}

BagMode mode_of(const Call& call) { return to_bag_mode(mode_number(*call.test_case)); }

std::int64_t table_rows(const Case& test_case) {
  const Operand* const weight = test_case.find("weight");
  if (!weight) return test_case.option<std::int64_t>("num_weights");
  return weight->sizes.empty() ? 0 : weight->sizes[0];
}

std::string describe_mode(const Case& test_case) {
  static constexpr std::array kNames{"sum", "mean", "max"};
  const std::int64_t mode = mode_number(test_case);
  if (mode < 0 || mode > 2) return "invalid";
  return mode == 0 && test_case.find("per_sample_weights") ? "weighted sum" : kNames.at(mode);
}

std::vector<IndexRange> ranges_of(const Case& test_case, std::size_t input) {
  const Operand& operand = test_case.inputs[input];
  if (operand.name == "indices" || operand.name == "max_indices") {
    return {{operand.numel(), table_rows(test_case)}};
  }
  if (operand.name != "offsets") return {};
  return {{operand.numel(), test_case.find("indices")->numel(), true,
           test_case.option<bool>("include_last_offset")}};
}

/// Whether some indices are in no bag. It also copes with invalid calls.
bool has_unused_indices(const Call& call) {
  const Bags bags = bags_of(call);
  if (!bags.offsets || bags.offsets->rank() != 1 || bags.indices.rank() != 1 || bags.count() < 0) {
    return false;
  }
  return bags.start(bags.count()) < bags.indices.numel();
}

void add_bag_traits(const Call& call, Traits& traits) {
  const Bags bags = bags_of(call);
  const bool countable = bags.offsets ? bags.offsets->rank() == 1 : bags.indices.rank() == 2;
  traits["bags"] = countable ? bags.count() : 0;
  traits["unused_indices"] = has_unused_indices(call) ? 1 : 0;
}

/// ATen leaves offset2bag empty on its fast path, and bag_size and max_indices unspecified outside
/// the modes that use them. Its bag_size may have one entry too many.
void drop_unspecified(const Call& call, std::vector<std::optional<TensorView>>& results) {
  results.resize(4);
  const BagMode mode = mode_of(call);
  auto& bag_size = results[2];
  if (results[1] && results[1]->numel() == 0) results[1].reset();
  if (mode == BagMode::Sum) bag_size.reset();
  if (mode != BagMode::Max) results[3].reset();
  if (bag_size && bag_size->sizes == Dims{bags_of(call).count() + 1}) --bag_size->sizes[0];
}

/// Replaces each value of `saved` with the row of one entry of its bag, as that bag's maximum.
void pick_winners(const Call& call, const OutputView& saved) {
  const Bags bags = bags_of(call);
  const EmbeddingBagSparseBackward same_bags{call.tensor("grad"), bags,
                                             table_rows(*call.test_case)};
  output_types(same_bags);
  validate_values(same_bags);
  if (saved.type() != TensorType{bags.index_dtype(), same_bags.grad.sizes}) return;

  std::vector<std::int64_t> rows;
  for (std::int64_t bag = 0; bag < bags.count(); ++bag) {
    rows.clear();
    for (std::int64_t i = bags.start(bag); i < bags.start(bag + 1); ++i) {
      const std::int64_t row = integer_at(bags.indices, i);
      if (row != bags.padding_idx) rows.push_back(row);
    }
    for (std::int64_t i = bag * saved.sizes[1]; i < (bag + 1) * saved.sizes[1]; ++i) {
      const auto choice = static_cast<std::uint64_t>(integer_at(saved, i));
      set_integer(saved, i, rows.empty() ? -1 : rows[choice % rows.size()]);
    }
  }
}

std::vector<TableRow> rows_in_bags(const Call& call) {
  const Bags bags = bags_of(call);
  const TensorView& weight = call.tensor("weight");
  std::vector<TableRow> rows;
  for (std::int64_t i = 0, end = bags.start(bags.count()); i < end; ++i) {
    const std::int64_t row = integer_at(bags.indices, i);
    if (row != bags.padding_idx) rows.push_back(table_row(weight, row));
  }
  return rows;
}

/// Builds a table whose maxima are at the case's max_indices, where those are consistent between
/// bags. Each element is the number of bags in which it must be the maximum.
void count_wins(const TensorView& max_indices, const OutputView& weight) {
  fill({}, {}, weight);
  const std::int64_t width = weight.sizes[1];
  for (std::int64_t i = 0; i < max_indices.numel(); ++i) {
    const std::int64_t row = integer_at(max_indices, i);
    if (row < 0) continue;
    const std::int64_t position = row * width + i % width;
    set_real(weight, position, real_at(weight, position) + 1);
  }
}

/// `before` and `after` are the parameters around indices and offsets.
Schema bag_schema(std::string name, std::vector<Parameter> before,
                  const std::vector<Parameter>& after, std::vector<std::string> outputs) {
  std::vector<Parameter> parameters = std::move(before);
  parameters.insert(parameters.end(), {{"indices", Tensor}, {"offsets", OptionalTensor}});
  parameters.insert(parameters.end(), after.begin(), after.end());
  parameters.insert(parameters.end(),
                    {{"include_last_offset", Bool, false}, {"padding_idx", Int, std::int64_t{-1}}});
  return {std::move(name), std::move(parameters), std::move(outputs), float_dtypes()};
}

PyTorchCode with_definition(std::string_view code) {
  return {std::string(kPytorchDefinition).append(code)};
}

template <class Struct>
class BagOp : public CoreOp<Struct> {
 public:
  using CoreOp<Struct>::CoreOp;

  std::string mode(const Case& test_case) const override { return describe_mode(test_case); }
  std::vector<IndexRange> index_ranges(const Case& test_case, std::size_t input) const override {
    return ranges_of(test_case, input);
  }
  std::vector<std::string> trait_names() const override { return {"bags", "unused_indices"}; }
  void add_traits(const Call& call, Traits& traits) const override { add_bag_traits(call, traits); }

  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override {
    embedding_bag::generate(draw, request, test_case);
  }
  std::vector<Axis> axes(const Case& test_case) const override {
    return embedding_bag::axes(test_case);
  }
  std::vector<Edit> simplifications(const Case& test_case) const override {
    return embedding_bag::simplifications(test_case);
  }

  bool has_disputed_cases() const override { return true; }
  bool is_disputed(const Call& call) const override { return has_unused_indices(call); }
  bool make_disputed(Draw& draw, Case& test_case) const override {
    return embedding_bag::make_disputed(draw, test_case);
  }

  Gather gather() const override {
    return this->parameter("weight") ? Gather{.table = "weight", .indices = "indices"} : Gather{};
  }
  std::vector<TableRow> lookups(const Call& call) const override { return rows_in_bags(call); }
};

const Parameter kMode{"mode", Int, std::int64_t{0}};
const Parameter kByFrequency{"scale_grad_by_freq", Bool, false};
const Parameter kSampleWeights{"per_sample_weights", OptionalTensor};

class Forward : public BagOp<EmbeddingBag> {
 public:
  Forward()
      : BagOp(bag_schema("embedding_bag", {{"weight", Tensor}},
                         {kByFrequency, kMode, {"sparse", Bool, false}, kSampleWeights},
                         {"output", "offset2bag", "bag_size", "max_indices"})) {}

  EmbeddingBag to_struct(const Call& call) const override {
    return {call.tensor("weight"), bags_of(call),
            mode_of(call),         call.optional_tensor("per_sample_weights"),
            call.output(0),        call.output(1),
            call.output(2),        call.output(3)};
  }

  std::optional<Axis> batch_axis(const Case& test_case) const override {
    return embedding_bag::batch_axis(test_case);
  }

  void keep_comparable(const Call& call,
                       std::vector<std::optional<TensorView>>& results) const override {
    drop_unspecified(call, results);
  }

  PyTorchCode pytorch_code() const override {
    return with_definition("expected = bag(weight, mode, per_sample_weights)");
  }
};

class DenseBackward : public BagOp<EmbeddingBagBackward> {
 public:
  explicit DenseBackward(const Op& forward)
      : BagOp(bag_schema("embedding_bag_backward", {{"grad", Tensor}},
                         {{"num_weights", Int}, kByFrequency, kMode, kSampleWeights},
                         {"grad_weight"})) {
    parameters.push_back(saved_parameter("max_indices", OptionalTensor));
    gradient_of = {&forward, {"weight"}, {"grad"}};
  }

  EmbeddingBagBackward to_struct(const Call& call) const override {
    return {call.tensor("grad"),
            bags_of(call),
            table_rows(*call.test_case),
            mode_of(call),
            call.test_case->option<bool>("scale_grad_by_freq"),
            call.optional_tensor("per_sample_weights"),
            call.optional_tensor("max_indices"),
            call.output(0)};
  }

  void derive_input(const Call& call, std::size_t, const OutputView& view) const override {
    pick_winners(call, view);
  }

  void fill_stand_in(const Call& call, const Operand& stand_in,
                     const OutputView& weight) const override {
    const std::optional<TensorView> winners = call.optional_tensor("max_indices");
    winners ? count_wins(*winners, weight) : Op::fill_stand_in(call, stand_in, weight);
  }

  /// In max mode, use the maxima of the substitute table, which may differ from max_indices.
  Expectation expect_through_autograd(const Call& call, Oracle oracle,
                                      const Allowances& allowances) const override {
    const Operand* const saved = call.test_case->find("max_indices");
    if (saved == nullptr || find_autograd_obstacle(call)) return expect(call, oracle, allowances);
    const ForwardPass forward(call);
    const Expectation results = gradient_of->forward->expect(forward.call(), oracle, allowances);
    Call with_true_winners = call;
    with_true_winners.inputs[saved - call.test_case->inputs.data()] = results.back().values.view;
    return expect(with_true_winners, oracle, allowances);
  }

  PyTorchCode pytorch_code() const override {
    return with_definition(
        "weight = grad.new_zeros(num_weights, grad.shape[1], requires_grad=True)\n"
        "output, offset2bag, bag_size, _ = bag(weight, mode, per_sample_weights, "
        "scale_grad_by_freq)\n"
        "if mode == 2:\n"
        "    expected = torch.ops.aten._embedding_bag_dense_backward(\n"
        "        grad, indices.flatten(), offset2bag, bag_size, max_indices, num_weights, False, "
        "2, None)\n"
        "else:\n"
        "    (expected,) = torch.autograd.grad(output, weight, grad)");
  }
};

class SparseBackward : public BagOp<EmbeddingBagSparseBackward> {
 public:
  explicit SparseBackward(const Op& forward)
      : BagOp(bag_schema("embedding_bag_sparse_backward", {{"grad", Tensor}},
                         {{"num_weights", Int}, kMode, kSampleWeights},
                         {"rows", "values", "count"})) {
    gradient_of = {&forward, {"weight"}, {"grad"}, "sparse"};
  }

  EmbeddingBagSparseBackward to_struct(const Call& call) const override {
    return {call.tensor("grad"),
            bags_of(call),
            table_rows(*call.test_case),
            mode_of(call),
            call.optional_tensor("per_sample_weights"),
            call.output(0),
            call.output(1),
            call.output(2)};
  }

  std::vector<Operand> stand_in_variable(const Call& call) const override {
    const TensorView& grad = call.tensor("grad");
    return {small_whole_numbers({grad.dtype, {table_rows(*call.test_case), grad.sizes[1]}})};
  }

  PyTorchCode pytorch_code() const override {
    return with_definition(
        "weight = grad.new_zeros(num_weights, grad.shape[1], requires_grad=True)\n"
        "output = bag(weight, mode, per_sample_weights, sparse=True)[0]\n"
        "(expected,) = torch.autograd.grad(output, weight, grad)");
  }
};

class SampleWeightsBackward : public BagOp<EmbeddingBagPerSampleWeightsBackward> {
 public:
  explicit SampleWeightsBackward(const Op& forward)
      : BagOp(bag_schema("embedding_bag_per_sample_weights_backward",
                         {{"grad", Tensor}, {"weight", Tensor}}, {}, {"grad_per_sample_weights"})) {
    gradient_of = {&forward, {"per_sample_weights"}, {"grad"}};
  }

  EmbeddingBagPerSampleWeightsBackward to_struct(const Call& call) const override {
    return {call.tensor("grad"), call.tensor("weight"), bags_of(call), call.output(0)};
  }

  PyTorchCode pytorch_code() const override {
    return with_definition(
        "scales = grad.new_ones(indices.shape, requires_grad=True)\n"
        "(expected,) = torch.autograd.grad(bag(weight, 0, scales)[0], scales, grad)");
  }
};

}  // namespace

OpFamily family() {
  OpFamily family{.workloads = workloads, .suite_order = -2};
  const Op& forward = family.add<Forward>();
  family.add<DenseBackward>(forward);
  family.add<SparseBackward>(forward);
  family.add<SampleWeightsBackward>(forward);
  return family;
}

}  // namespace assay::ops::embedding_bag
