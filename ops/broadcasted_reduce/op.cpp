#include "ops/broadcasted_reduce/broadcasted_reduce.hpp"
#include "ops/common/sliced_op.hpp"

namespace assay::ops::broadcasted_reduce {
namespace {

constexpr std::string_view kPytorchDefinition =
    "def broadcasted_reduce(x):\n"
    "    reduce = getattr(torch, {'max': 'amax', 'min': 'amin'}.get(reduction, reduction))\n"
    "    return reduce(x, dim, True).to(x.dtype).expand_as(x)\n";

Reduction reduction_of(const Call& call) {
  return to_reduction(call.test_case->option<std::string>("reduction"));
}

std::int64_t dim_of(const Call& call) { return call.test_case->option<std::int64_t>("dim"); }

std::vector<Parameter> with_options(std::vector<Parameter> parameters) {
  parameters.push_back({"dim", ParameterKind::Int});
  parameters.push_back({"reduction",
                        ParameterKind::String,
                        std::string("sum"),
                        {"sum", "prod", "mean", "max", "min"}});
  return parameters;
}

template <class Struct>
class BroadcastingOp : public SlicedOp<Struct> {
 public:
  using SlicedOp<Struct>::SlicedOp;

  std::string mode(const Case& test_case) const override {
    return test_case.option<std::string>("reduction");
  }

  std::vector<PatternStep> tight_values(const Case& test_case, std::size_t input) const override {
    if (mode(test_case) == "prod" && test_case.inputs[input].name == "self")
      return {{"pick", {1, 1, -1}}};
    return Op::tight_values(test_case, input);
  }

  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override {
    broadcasted_reduce::generate(draw, request, test_case);
  }
};

class Forward : public BroadcastingOp<BroadcastedReduce> {
 public:
  Forward()
      : BroadcastingOp(
            {"broadcasted_reduce", with_options({self_parameter()}), {"out"}, all_dtypes()}) {}

  BroadcastedReduce to_struct(const Call& call) const override {
    return {call.tensor("self"), dim_of(call), reduction_of(call), call.output(0)};
  }

  PyTorchCode pytorch_code() const override {
    return {std::string(kPytorchDefinition) + "expected = broadcasted_reduce(self)"};
  }
};

class Backward : public BroadcastingOp<BroadcastedReduceBackward> {
 public:
  explicit Backward(const Op& forward)
      : BroadcastingOp({"broadcasted_reduce_backward",
                        with_options({{"grad", ParameterKind::Tensor}, self_parameter()}),
                        {"grad_input"},
                        float_dtypes()}) {
    gradient_of = {&forward, {"self"}, {"grad"}};
  }

  BroadcastedReduceBackward to_struct(const Call& call) const override {
    return {call.tensor("grad"), call.tensor("self"), dim_of(call), reduction_of(call),
            call.output(0)};
  }

  bool takes_only_shape_of(const Case& test_case, std::string_view input) const override {
    const auto& reduction = test_case.option<std::string>("reduction");
    return input == "self" && (reduction == "sum" || reduction == "mean");
  }

  PyTorchCode pytorch_code() const override {
    return {std::string(kPytorchDefinition) +
            "x = self.clone().requires_grad_()\n"
            "(expected,) = torch.autograd.grad(broadcasted_reduce(x), x, grad)"};
  }
};

}  // namespace

OpFamily family() {
  OpFamily family{.workloads = workloads};
  family.add<Backward>(family.add<Forward>());
  return family;
}

}  // namespace assay::ops::broadcasted_reduce
