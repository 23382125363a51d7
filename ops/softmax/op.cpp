#include "assay/reference.hpp"
#include "harness/autograd/forward_pass.hpp"
#include "ops/common/sliced_op.hpp"
#include "ops/softmax/softmax.hpp"

namespace assay::ops::softmax {
namespace {

const Parameter kDim{"dim", ParameterKind::Int};

std::int64_t dim_of(const Call& call) { return call.test_case->option<std::int64_t>("dim"); }

/// A few logits of each slice count, and the exp of every other is zero.
std::vector<PatternStep> sparse_logits(const Case& test_case, const Operand& logits) {
  const int rank = logits.sizes.size();
  const std::int64_t length =
      rank == 0 ? 1 : logits.sizes[wrap_dim(test_case.option<std::int64_t>("dim"), rank)];
  return {{"normal", {1, 0, 1}},
          {"sprinkle", {2, std::max(1 - 32 / static_cast<double>(length), 0.0), -1000}}};
}

class Forward : public SlicedOp<Softmax> {
 public:
  Forward(std::string op_name, SoftmaxKind kind)
      : SlicedOp({std::move(op_name), {self_parameter(), kDim}, {"out"}, float_dtypes()}),
        kind_(kind) {}

  Softmax to_struct(const Call& call) const override {
    return {kind_, call.tensor("self"), dim_of(call), call.output(0)};
  }

  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override {
    softmax::generate(draw, request, test_case);
  }

  std::vector<PatternStep> tight_values(const Case& test_case, std::size_t input) const override {
    return kind_ == SoftmaxKind::Cgf ? Op::tight_values(test_case, input)
                                     : sparse_logits(test_case, test_case.inputs[input]);
  }

  PyTorchCode pytorch_code() const override {
    if (kind_ == SoftmaxKind::Cgf) {
      return {
          "centred = self - self.mean(dim, True)\n"
          "n = torch.ones_like(self).sum(dim, True)\n"
          "expected = (centred - centred.square().mean(dim, True) / 2 - n.log()).exp()"};
    }
    return {"expected = torch." + name + "(self, dim)",
            "torch._" + name + "(self, dim, False, out=out)"};
  }

 private:
  SoftmaxKind kind_;
};

std::vector<Parameter> backward_parameters(SoftmaxKind kind) {
  std::vector<Parameter> parameters{{"grad", ParameterKind::Tensor}, saved_parameter("output")};
  if (kind == SoftmaxKind::Cgf) parameters.push_back(self_parameter());
  parameters.push_back(kDim);
  return parameters;
}

class Backward : public SlicedOp<SoftmaxBackward> {
 public:
  Backward(const Op& forward, SoftmaxKind kind)
      : SlicedOp({forward.name + "_backward",
                  backward_parameters(kind),
                  {"grad_input"},
                  float_dtypes()}),
        kind_(kind) {
    gradient_of = {&forward, {"self"}, {"grad"}};
  }

  SoftmaxBackward to_struct(const Call& call) const override {
    return {kind_,        call.tensor("grad"), call.tensor("output"), call.optional_tensor("self"),
            dim_of(call), call.output(0)};
  }

  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override {
    softmax::generate(draw, request, test_case);
  }

  /// Where the op has no `self`, the drawn values of `output` serve as the logits.
  void derive_input(const Call& call, std::size_t, const OutputView& output) const override {
    reference::run(
        Softmax{kind_, call.optional_tensor("self").value_or(output), dim_of(call), output});
  }

  std::vector<PatternStep> tight_values(const Case& test_case, std::size_t input) const override {
    const Operand& operand = test_case.inputs[input];
    return kind_ == SoftmaxKind::Plain && operand.values.derived
               ? sparse_logits(test_case, operand)
               : Op::tight_values(test_case, input);
  }

  std::vector<Operand> stand_in_variable(const Call& call) const override {
    Operand logits = *call.test_case->find("output");
    logits.values.derived = false;
    return {logits};
  }

  Expectation expect_through_autograd(const Call& call, Oracle oracle,
                                      const Allowances& allowances) const override {
    Expectation expectation = expect(call, oracle, allowances);
    if (find_autograd_obstacle(call)) return expectation;
    widen_for_own_forward(to_struct(call), ForwardPass(call).call(), oracle, allowances,
                          expectation.front());
    return expectation;
  }

  PyTorchCode pytorch_code() const override {
    if (kind_ == SoftmaxKind::Cgf) {
      return {
          "centred = self - self.mean(dim, True)\n"
          "expected = grad * output - (grad * output).mean(dim, True) * (1 + centred)"};
    }
    const std::string call = "torch._" + name + "_data(grad, output, dim, grad.dtype";
    const std::string out = kind_ == SoftmaxKind::Log ? "out" : "grad_input";
    return {"expected = " + call + ")", call + ", " + out + "=grad_input)"};
  }

 private:
  SoftmaxKind kind_;
};

}  // namespace

OpFamily family() {
  OpFamily family{.workloads = workloads, .suite_order = -1};
  for (const auto& [name, kind] :
       {std::pair{"softmax", SoftmaxKind::Plain}, std::pair{"log_softmax", SoftmaxKind::Log},
        std::pair{"cgf_softmax", SoftmaxKind::Cgf}}) {
    family.add<Backward>(family.add<Forward>(name, kind), kind);
  }
  return family;
}

}  // namespace assay::ops::softmax
