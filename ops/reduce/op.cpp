#include <fmt/format.h>

#include "assay/reference.hpp"
#include "ops/common/sliced_op.hpp"
#include "ops/reduce/reduce.hpp"

namespace assay::ops::reduce {
namespace {

Dims dims_option(const Call& call, std::string_view name) {
  return Dims(call.test_case->option<IntList>(name));
}

std::vector<Parameter> with_dim_options(std::vector<Parameter> parameters) {
  parameters.push_back({"dim", ParameterKind::IntList, IntList{}});
  parameters.push_back({"keepdim", ParameterKind::Bool, false});
  return parameters;
}

Reduce forward_struct(Reduction reduction, const Call& call, const OutputView& out) {
  return {reduction, call.tensor("self"), dims_option(call, "dim"),
          call.test_case->option<bool>("keepdim"), out};
}

class Forward : public SlicedOp<Reduce> {
 public:
  Forward(std::string op_name, Reduction reduction)
      : SlicedOp({std::move(op_name),
                  with_dim_options({self_parameter()}),
                  {"out"},
                  reduction == Reduction::Mean ? float_dtypes() : all_dtypes()}),
        reduction_(reduction) {}

  Reduce to_struct(const Call& call) const override {
    return forward_struct(reduction_, call, call.output(0));
  }

  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override {
    reduce::generate(reduction_, draw, request, test_case);
  }

  PyTorchCode pytorch_code() const override {
    return {fmt::format("expected = torch.{}(self, dim, keepdim)", name),
            fmt::format("torch.{}(self, dim, keepdim, out=out)", name)};
  }

 private:
  Reduction reduction_;
};

/// The gradient of a sum or a mean needs only the input's sizes.
std::vector<Parameter> backward_parameters(Reduction reduction) {
  const Parameter grad{"grad", ParameterKind::Tensor};
  if (is_extremum(reduction))
    return with_dim_options({grad, self_parameter(), saved_parameter("result")});
  return with_dim_options({grad, {"input_sizes", ParameterKind::IntList}});
}

class Backward : public SlicedOp<ReduceBackward> {
 public:
  Backward(const Op& forward, Reduction reduction)
      : SlicedOp({forward.name + "_backward",
                  backward_parameters(reduction),
                  {"grad_input"},
                  float_dtypes()}),
        reduction_(reduction) {
    gradient_of = {&forward, {"self"}, {"grad"}};
  }

  ReduceBackward to_struct(const Call& call) const override {
    return {reduction_,
            call.tensor("grad"),
            is_extremum(reduction_) ? call.tensor("self").sizes : dims_option(call, "input_sizes"),
            dims_option(call, "dim"),
            call.test_case->option<bool>("keepdim"),
            call.optional_tensor("self"),
            call.optional_tensor("result"),
            call.output(0)};
  }

  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override {
    reduce::generate(reduction_, draw, request, test_case);
  }

  void derive_input(const Call& call, std::size_t, const OutputView& result) const override {
    reference::run(forward_struct(reduction_, call, result));
  }

  PyTorchCode pytorch_code() const override {
    return {
        fmt::format("x = {}.requires_grad_()\n"
                    "(expected,) = torch.autograd.grad(torch.{}(x, dim, keepdim), x, grad)",
                    is_extremum(reduction_) ? "self.clone()" : "grad.new_zeros(input_sizes)",
                    gradient_of->forward->name)};
  }

 private:
  Reduction reduction_;
};

}  // namespace

OpFamily family() {
  OpFamily family{.workloads = workloads};
  for (const auto& [name, reduction] :
       {std::pair{"amax", Reduction::Max}, std::pair{"amin", Reduction::Min},
        std::pair{"sum", Reduction::Sum}, std::pair{"mean", Reduction::Mean}}) {
    family.add<Backward>(family.add<Forward>(name, reduction), reduction);
  }
  return family;
}

}  // namespace assay::ops::reduce
