#include <fmt/format.h>

#include "assay/reference.hpp"
#include "harness/ops/families.hpp"

namespace assay {
namespace {

using enum ParameterKind;

Dims dims_option(const Call& call, std::string_view name) {
  return Dims(call.spec->option<assay::IntList>(name));
}

OpDefinition reducing_op(std::string name, std::vector<Parameter> parameters) {
  parameters.push_back({"dim", ParameterKind::IntList, assay::IntList{}});
  parameters.push_back({"keepdim", Bool, false});
  return sliced_op(std::move(name), std::move(parameters));
}

Reduce bind_forward(Reduction reduction, const Call& call, const OutputView& out) {
  return {reduction, call.tensor("self"), dims_option(call, "dim"),
          call.spec->option<bool>("keepdim"), out};
}

OpDefinition forward(const std::string& name, Reduction reduction) {
  OpDefinition op = reducing_op(name, {{"self", Tensor}});
  op.outputs = {"out"};
  if (reduction != Reduction::Mean) op.dtypes = kAllDTypes;
  op.bind = [reduction](const Call& call) { return bind_forward(reduction, call, call.output(0)); };
  op.pytorch = fmt::format("expected = torch.{}(self, dim, keepdim)", name);
  op.pytorch_into = fmt::format("torch.{}(self, dim, keepdim, out=out)", name);
  return op;
}

OpDefinition backward(const std::string& name, Reduction reduction) {
  const bool saves = is_extremum(reduction);
  OpDefinition op = reducing_op(
      name + "_backward",
      saves ? std::vector<Parameter>{{"grad", Tensor}, {"self", Tensor}, {"result", Tensor}}
            : std::vector<Parameter>{{"grad", Tensor}, {"input_sizes", ParameterKind::IntList}});
  op.outputs = {"grad_input"};
  op.bind = [reduction, saves](const Call& call) {
    return ReduceBackward{reduction,
                          call.tensor("grad"),
                          saves ? call.tensor("self").sizes : dims_option(call, "input_sizes"),
                          dims_option(call, "dim"),
                          call.spec->option<bool>("keepdim"),
                          call.optional_tensor("self"),
                          call.optional_tensor("result"),
                          call.output(0)};
  };
  if (saves) {
    op.saved_input = "result";
    op.forward = [reduction](const Call& call, const OutputView& saved) {
      reference::run(bind_forward(reduction, call, saved));
    };
  }
  op.pytorch = fmt::format(
      "x = {}.requires_grad_()\n"
      "(expected,) = torch.autograd.grad(torch.{}(x, dim, keepdim), x, grad)",
      saves ? "self.clone()" : "grad.new_zeros(input_sizes)", name);
  return op;
}

}  // namespace

std::vector<OpDefinition> reduce_ops() {
  std::vector<OpDefinition> ops;
  for (const auto& [name, reduction] :
       {std::pair{"amax", Reduction::Max}, std::pair{"amin", Reduction::Min},
        std::pair{"sum", Reduction::Sum}, std::pair{"mean", Reduction::Mean}}) {
    ops.push_back(forward(name, reduction));
    ops.push_back(backward(name, reduction));
  }
  return ops;
}

}  // namespace assay
