#include <array>

#include "harness/ops/families.hpp"

namespace assay {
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
          call.spec->option<bool>("include_last_offset"),
          call.spec->option<std::int64_t>("padding_idx")};
}

std::int64_t mode_number(const Case& spec) {
  return spec.op->parameter("mode") ? spec.option<std::int64_t>("mode") : 0;
}

BagMode mode_of(const Call& call) { return to_bag_mode(mode_number(*call.spec)); }

std::int64_t table_rows(const Case& spec) {
  const Operand* const weight = spec.find("weight");
  if (!weight) return spec.option<std::int64_t>("num_weights");
  return weight->sizes.empty() ? 0 : weight->sizes[0];
}

std::string describe_mode(const Case& spec) {
  static constexpr std::array kNames{"sum", "mean", "max"};
  const std::int64_t mode = mode_number(spec);
  if (mode < 0 || mode > 2) return "invalid";
  return mode == 0 && spec.find("per_sample_weights") ? "weighted sum" : kNames.at(mode);
}

std::vector<IndexRange> index_ranges(const Case& spec, std::size_t input) {
  const Operand& operand = spec.inputs[input];
  if (operand.name == "indices" || operand.name == "max_indices") {
    return {{operand.numel(), table_rows(spec)}};
  }
  if (operand.name != "offsets") return {};
  return {{operand.numel(), spec.find("indices")->numel(), true,
           spec.option<bool>("include_last_offset")}};
}

/// Whether some indices are in no bag. It also copes with invalid calls.
bool has_unused_indices(const Call& call) {
  const Bags bags = bags_of(call);
  if (!bags.offsets || bags.offsets->rank() != 1 || bags.indices.rank() != 1 || bags.count() < 0) {
    return false;
  }
  return bags.start(bags.count()) < bags.indices.numel();
}

void add_traits(const Call& call, Traits& traits) {
  const Bags bags = bags_of(call);
  const bool countable = bags.offsets ? bags.offsets->rank() == 1 : bags.indices.rank() == 2;
  traits["bags"] = countable ? bags.count() : 0;
  traits["unused_indices"] = has_unused_indices(call) ? 1 : 0;
}

/// ATen leaves offset2bag empty on its fast path, and bag_size and max_indices open outside the
/// modes that use them. Its bag_size may have one entry too many.
void keep_comparable(const Call& call, std::vector<std::optional<TensorView>>& results) {
  results.resize(4);
  const BagMode mode = mode_of(call);
  auto& bag_size = results[2];
  if (results[1] && results[1]->numel() == 0) results[1].reset();
  if (mode == BagMode::Sum) bag_size.reset();
  if (mode != BagMode::Max) results[3].reset();
  if (bag_size && bag_size->sizes == Dims{bags_of(call).count() + 1}) --bag_size->sizes[0];
}

/// Makes each value of `saved` the number of the entry that wins in its bag.
void pick_winners(const Call& call, const OutputView& saved) {
  const Bags bags = bags_of(call);
  const EmbeddingBagSparseBackward same_bags{call.tensor("grad"), bags, table_rows(*call.spec)};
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

/// `before` and `after` are the parameters around indices and offsets.
OpDefinition bag_op(std::string name, std::vector<Parameter> before,
                    const std::vector<Parameter>& after, std::string_view pytorch) {
  std::vector<Parameter> parameters = std::move(before);
  parameters.insert(parameters.end(), {{"indices", Tensor}, {"offsets", OptionalTensor}});
  parameters.insert(parameters.end(), after.begin(), after.end());
  parameters.insert(parameters.end(),
                    {{"include_last_offset", Bool, false}, {"padding_idx", Int, std::int64_t{-1}}});
  return {.name = std::move(name),
          .parameters = std::move(parameters),
          .dtypes = kFloatDTypes,
          .mode = describe_mode,
          .index_ranges = index_ranges,
          .is_disputed = has_unused_indices,
          .add_traits = add_traits,
          .trait_names = {"bags", "unused_indices"},
          .pytorch = std::string(kPytorchDefinition).append(pytorch)};
}

const Parameter kMode{"mode", Int, std::int64_t{0}};
const Parameter kByFrequency{"scale_grad_by_freq", Bool, false};
const Parameter kSampleWeights{"per_sample_weights", OptionalTensor};

OpDefinition forward() {
  OpDefinition op = bag_op("embedding_bag", {{"weight", Tensor}},
                           {kByFrequency, kMode, {"sparse", Bool, false}, kSampleWeights},
                           "expected = bag(weight, mode, per_sample_weights)");
  op.outputs = {"output", "offset2bag", "bag_size", "max_indices"};
  op.bind = [](const Call& call) {
    return EmbeddingBag{call.tensor("weight"), bags_of(call),
                        mode_of(call),         call.optional_tensor("per_sample_weights"),
                        call.output(0),        call.output(1),
                        call.output(2),        call.output(3)};
  };
  op.keep_comparable = keep_comparable;
  op.gather = {.table = "weight", .indices = "indices", .lookups = rows_in_bags};
  return op;
}

OpDefinition dense_backward() {
  OpDefinition op =
      bag_op("embedding_bag_backward", {{"grad", Tensor}},
             {{"num_weights", Int}, kByFrequency, kMode, kSampleWeights},
             "weight = grad.new_zeros(num_weights, grad.shape[1], requires_grad=True)\n"
             "output, offset2bag, bag_size, _ = bag(weight, mode, per_sample_weights, "
             "scale_grad_by_freq)\n"
             "if mode == 2:\n"
             "    expected = torch.ops.aten._embedding_bag_dense_backward(\n"
             "        grad, indices.flatten(), offset2bag, bag_size, max_indices, num_weights, "
             "False, 2, None)\n"
             "else:\n"
             "    (expected,) = torch.autograd.grad(output, weight, grad)");
  op.parameters.push_back({"max_indices", OptionalTensor});
  op.outputs = {"grad_weight"};
  op.bind = [](const Call& call) {
    return EmbeddingBagBackward{call.tensor("grad"),
                                bags_of(call),
                                table_rows(*call.spec),
                                mode_of(call),
                                call.spec->option<bool>("scale_grad_by_freq"),
                                call.optional_tensor("per_sample_weights"),
                                call.optional_tensor("max_indices"),
                                call.output(0)};
  };
  op.saved_input = "max_indices";
  op.forward = pick_winners;
  return op;
}

OpDefinition sparse_backward() {
  OpDefinition op =
      bag_op("embedding_bag_sparse_backward", {{"grad", Tensor}},
             {{"num_weights", Int}, kMode, kSampleWeights},
             "weight = grad.new_zeros(num_weights, grad.shape[1], requires_grad=True)\n"
             "output = bag(weight, mode, per_sample_weights, sparse=True)[0]\n"
             "(expected,) = torch.autograd.grad(output, weight, grad)");
  op.outputs = {"rows", "values", "count"};
  op.bind = [](const Call& call) {
    return EmbeddingBagSparseBackward{call.tensor("grad"),
                                      bags_of(call),
                                      table_rows(*call.spec),
                                      mode_of(call),
                                      call.optional_tensor("per_sample_weights"),
                                      call.output(0),
                                      call.output(1),
                                      call.output(2)};
  };
  return op;
}

OpDefinition sample_weights_backward() {
  OpDefinition op = bag_op(
      "embedding_bag_per_sample_weights_backward", {{"grad", Tensor}, {"weight", Tensor}}, {},
      "scales = grad.new_ones(indices.shape, requires_grad=True)\n"
      "(expected,) = torch.autograd.grad(bag(weight, 0, scales)[0], scales, grad)");
  op.outputs = {"grad_per_sample_weights"};
  op.bind = [](const Call& call) {
    return EmbeddingBagPerSampleWeightsBackward{call.tensor("grad"), call.tensor("weight"),
                                                bags_of(call), call.output(0)};
  };
  op.gather = {.table = "weight", .indices = "indices", .lookups = rows_in_bags};
  return op;
}

}  // namespace

std::vector<OpDefinition> embedding_bag_ops() {
  return {forward(), dense_backward(), sparse_backward(), sample_weights_backward()};
}

}  // namespace assay
