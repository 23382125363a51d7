#include "harness/ops/families.hpp"

namespace assay {
namespace {

using enum ParameterKind;

constexpr std::string_view kPytorchDefinition =
    "def broadcasted_reduce(x):\n"
    "    reduce = getattr(torch, {'max': 'amax', 'min': 'amin'}.get(reduction, reduction))\n"
    "    return reduce(x, dim, True).to(x.dtype).expand_as(x)\n";

Reduction reduction_of(const Call& call) {
  return to_reduction(call.spec->option<std::string>("reduction"));
}

OpDefinition broadcasting_op(std::string name, std::vector<Parameter> parameters,
                             std::string_view pytorch) {
  parameters.push_back({"dim", Int});
  parameters.push_back(
      {"reduction", String, std::string("sum"), {"sum", "prod", "mean", "max", "min"}});
  OpDefinition op = sliced_op(std::move(name), std::move(parameters));
  op.mode = [](const Case& spec) { return spec.option<std::string>("reduction"); };
  op.pytorch = std::string(kPytorchDefinition).append(pytorch);
  return op;
}

}  // namespace

std::vector<OpDefinition> broadcasted_reduce_ops() {
  OpDefinition forward = broadcasting_op("broadcasted_reduce", {{"self", Tensor}},
                                         "expected = broadcasted_reduce(self)");
  forward.outputs = {"out"};
  forward.dtypes = kAllDTypes;
  forward.bind = [](const Call& call) {
    return BroadcastedReduce{call.tensor("self"), call.spec->option<std::int64_t>("dim"),
                             reduction_of(call), call.output(0)};
  };

  OpDefinition backward =
      broadcasting_op("broadcasted_reduce_backward", {{"grad", Tensor}, {"self", Tensor}},
                      "x = self.clone().requires_grad_()\n"
                      "(expected,) = torch.autograd.grad(broadcasted_reduce(x), x, grad)");
  backward.outputs = {"grad_input"};

  backward.bind = [](const Call& call) {
    return BroadcastedReduceBackward{call.tensor("grad"), call.tensor("self"),
                                     call.spec->option<std::int64_t>("dim"), reduction_of(call),
                                     call.output(0)};
  };
  backward.takes_only_shape_of = [](const Case& spec, std::string_view input) {
    const auto& reduction = spec.option<std::string>("reduction");
    return input == "self" && (reduction == "sum" || reduction == "mean");
  };
  return {forward, backward};
}

}  // namespace assay
