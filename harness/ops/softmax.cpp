#include "assay/reference.hpp"
#include "harness/ops/families.hpp"

namespace assay {
namespace {

using enum ParameterKind;

OpDefinition forward(std::string name, SoftmaxKind kind, std::string pytorch,
                     std::string pytorch_into = "") {
  OpDefinition op = sliced_op(std::move(name), {{"self", Tensor}, {"dim", Int}});
  op.pytorch = std::move(pytorch);
  op.pytorch_into = std::move(pytorch_into);
  op.outputs = {"out"};
  op.bind = [kind](const Call& call) {
    return Softmax{kind, call.tensor("self"), call.spec->option<std::int64_t>("dim"),
                   call.output(0)};
  };
  return op;
}

OpDefinition backward(std::string name, SoftmaxKind kind, std::string pytorch,
                      std::string pytorch_into = "") {
  OpDefinition op = sliced_op(std::move(name), {{"grad", Tensor}, {"output", Tensor}});
  op.pytorch = std::move(pytorch);
  op.pytorch_into = std::move(pytorch_into);
  if (kind == SoftmaxKind::Cgf) op.parameters.push_back({"self", Tensor});
  op.parameters.push_back({"dim", Int});
  op.outputs = {"grad_input"};
  op.bind = [kind](const Call& call) {
    return SoftmaxBackward{kind,
                           call.tensor("grad"),
                           call.tensor("output"),
                           call.optional_tensor("self"),
                           call.spec->option<std::int64_t>("dim"),
                           call.output(0)};
  };
  op.saved_input = "output";
  // Where the op has no `self`, the values of `output` serve as the logits.
  op.forward = [kind](const Call& call, const OutputView& saved) {
    reference::run(Softmax{kind, call.optional_tensor("self").value_or(saved),
                           call.spec->option<std::int64_t>("dim"), saved});
  };
  return op;
}

}  // namespace

std::vector<OpDefinition> softmax_ops() {
  return {
      forward("softmax", SoftmaxKind::Plain, "expected = torch.softmax(self, dim)",
              "torch._softmax(self, dim, False, out=out)"),
      forward("log_softmax", SoftmaxKind::Log, "expected = torch.log_softmax(self, dim)",
              "torch._log_softmax(self, dim, False, out=out)"),
      forward("cgf_softmax", SoftmaxKind::Cgf,
              "centred = self - self.mean(dim, True)\n"
              "n = torch.ones_like(self).sum(dim, True)\n"
              "expected = (centred - centred.square().mean(dim, True) / 2 - n.log()).exp()"),
      backward(
          "softmax_backward", SoftmaxKind::Plain,
          "expected = torch._softmax_backward_data(grad, output, dim, grad.dtype)",
          "torch._softmax_backward_data(grad, output, dim, grad.dtype, grad_input=grad_input)"),
      backward("log_softmax_backward", SoftmaxKind::Log,
               "expected = torch._log_softmax_backward_data(grad, output, dim, grad.dtype)",
               "torch._log_softmax_backward_data(grad, output, dim, grad.dtype, out=grad_input)"),
      backward("cgf_softmax_backward", SoftmaxKind::Cgf,
               "centred = self - self.mean(dim, True)\n"
               "expected = grad * output - (grad * output).mean(dim, True) * (1 + centred)"),
  };
}

}  // namespace assay
