#include <fmt/format.h>

#include "backends/builtin/core_struct.hpp"
#include "backends/libtorch/aten.hpp"
#include "harness/draw/extents.hpp"
#include "harness/verdict/own_bounds.hpp"
#include "ops/declared/catalogue.hpp"
#include "ops/declared/declared_op.hpp"
#include "ops/declared/define.hpp"
#include "ops/norms/bounds.hpp"
#include "ops/norms/formulas.hpp"
#include "ops/norms/norms.hpp"

namespace assay::ops::norms {
namespace {

/// A norm of the catalogue, built in. Its signature still gives its cases and its shrinking, and
/// its bounds are still intervals, but their formula is in C++, so that no Python runs.
template <class Struct>
class NormOp : public declared::DeclaredOp,
               public HasCoreStruct,
               public HasOwnBounds,
               public aten::HasBaseline {
 public:
  NormOp(const std::string& op_name, declared::Signature signature, NormKind kind)
      : DeclaredOp(op_name, std::move(signature), nullptr), kind_(kind) {
    is_declared = false;
  }

  AnyOp to_any_op(const Call& call) const override { return to_struct(call); }
  aten::Baseline baseline(const Call& call) const override { return baseline_of(to_struct(call)); }
  Expectation expect_of_own_kernels(const Call& call, const Allowances& allowances) const override {
    return expect_near_pivot(to_struct(call), allowances);
  }

  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override {
    DeclaredOp::generate(draw, request, test_case);
    if (request.scale != Scale::Tall) return;
    // A single f32 accumulator stalls only on terms that mostly have one sign.
    for (Operand& input : test_case.inputs) {
      for (PatternStep& step : input.values.steps) {
        if (step.name == "normal") step.arguments[1] = 1;
      }
    }
  }

  /// For `--kernel compiled`.
  const std::string& definition_file() const override { return catalogue_; }
  void start_oracle(const KernelOptions&) const override {}
  bool start_expecting(const Call&) const override { return false; }
  std::string advice_on(std::size_t, const TensorView&) const override { return ""; }
  std::int64_t flops(const Call&) const override { return 0; }

  PyTorchCode pytorch_code() const override {
    const bool is_rms = kind_ == NormKind::Rms;
    const char* const coefficients = is_rms ? "weight" : "weight, bias";
    const std::string call = fmt::format("torch.{}(self, self.shape[-1:], {}, eps)",
                                         is_rms ? "rms_norm" : "layer_norm", coefficients);
    if (!gradient_of) return {"expected = " + call};
    return {
        fmt::format("leaves = [each.requires_grad_() for each in [self, {}] if each is not None]\n"
                    "expected = torch.autograd.grad({}, leaves, grad_out)",
                    coefficients, call)};
  }

 private:
  bool aim_large_case(Draw& draw, Scale scale, declared::Sizes& sizes) const override {
    if (scale == Scale::Tall) {
      const std::int64_t tall = draw_tall_matrix(draw)[0];
      const bool has_long_row = draw.percent(40);
      sizes.set_batch(signature().find_variable("batch"), {has_long_row ? 1 : tall});
      sizes.values[signature().find_variable("d")] =
          Range::of(static_cast<double>(has_long_row ? tall : draw.between(1, 2)));
      return true;
    }
    // The gradients of the weight and the bias tie the rows together, so that no piece can be
    // judged alone. A kernel that requires those operands gets one of the other draws.
    if (!gradient_of || draw.percent(10)) return false;
    for (const declared::TensorDeclaration& input : signature().inputs) {
      if (input.is_optional) sizes.values[signature().find_variable(input.name)] = Range::of(0);
    }
    return true;
  }

  Struct to_struct(const Call& call) const {
    Struct op{.kind = kind_,
              .self = call.tensor("self"),
              .weight = call.optional_tensor("weight"),
              .bias = call.optional_tensor("bias"),
              .eps = call.test_case->option<double>("eps")};
    if constexpr (std::is_same_v<Struct, Norm>) {
      op.out = call.output(0);
    } else {
      op.grad_out = call.tensor("grad_out");
      op.grad_self = call.output(0);
      op.grad_weight = call.output(1);
      op.grad_bias = call.output(2);
    }
    return op;
  }

  DefinitionSession::Answer record(const Call& call) const override {
    return {.trace = trace_of(to_struct(call))};
  }

  NormKind kind_;
  std::string catalogue_ = kCataloguePath;
};

void add_norm(OpFamily& family, NormKind kind, const std::string& name, const std::string& inputs) {
  const auto& forward = family.add<NormOp<Norm>>(
      name, declared::parse_signature(name, inputs + " -> out[*batch, d]", ""), kind);
  std::vector<std::string> variables;
  for (const auto& input : forward.signature().inputs) variables.push_back(input.name);
  auto [signature, gradient] = declared::describe_gradient(forward, variables);
  family.add<NormOp<NormBackward>>(name + "_backward", std::move(signature), kind).gradient_of =
      gradient;
}

}  // namespace

OpFamily family() {
  OpFamily family{.workloads = workloads};
  add_norm(family, NormKind::Rms, "rms_norm",
           "self[*batch, d], weight[d]?, eps: float = 1e-6 in (1e-5,)");
  add_norm(family, NormKind::Layer, "layer_norm",
           "self[*batch, d], weight[d]?, bias[d]?, eps: float = 1e-5 in (1e-6,)");
  return family;
}

}  // namespace assay::ops::norms
