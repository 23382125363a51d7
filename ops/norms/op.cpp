#include <fmt/format.h>

#include "backends/builtin/core_struct.hpp"
#include "backends/libtorch/aten.hpp"
#include "ops/declared/catalogue.hpp"
#include "ops/declared/declared_op.hpp"
#include "ops/declared/define.hpp"
#include "ops/norms/formulas.hpp"
#include "ops/norms/norms.hpp"

namespace assay::ops::norms {
namespace {

/// A norm of the catalogue, built in. Its signature still gives its cases and its shrinking, and
/// its bounds are still intervals, but their formula is in C++, so that no Python runs.
template <class Struct>
class NormOp : public declared::DeclaredOp, public HasCoreStruct, public aten::HasBaseline {
 public:
  NormOp(const std::string& op_name, declared::Signature signature, NormKind kind)
      : DeclaredOp(op_name, std::move(signature), nullptr), kind_(kind) {
    is_declared = false;
  }

  AnyOp to_any_op(const Call& call) const override { return to_struct(call); }
  aten::Baseline baseline(const Call& call) const override { return baseline_of(to_struct(call)); }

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
