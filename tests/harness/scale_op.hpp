#pragma once

#include "assay/elements.hpp"
#include "harness/case/case_text.hpp"
#include "harness/registry.hpp"

namespace assay {

/// out = x * factor + bias, with a bound of 0.25 on every element. It needs nothing but the model.
class ScaleOp : public Op {
 public:
  explicit ScaleOp(std::string op_name = "scale")
      : Op({std::move(op_name),
            {{"x", ParameterKind::Tensor},
             {"bias", ParameterKind::OptionalTensor},
             {"factor", ParameterKind::Float, 1.0}},
            {"out"},
            {DType::F32}}) {}

  std::vector<TensorType> output_types(const Call& call) const override {
    return {call.tensor("x").type()};
  }
  void generate(Draw&, const CaseRequest&, Case&) const override {}
  PyTorchCode pytorch_code() const override { return {}; }

  std::vector<Axis> axes(const Case& test_case) const override {
    return {make_axis(test_case, {.dims = {{"x", 0}, {"bias", 0}, {"out", 0}}})};
  }

  Expectation expect(const Call& call, Oracle, const Allowances&) const override {
    const double factor = call.test_case->option<double>("factor");
    const TensorView& x = call.tensor("x");
    const OwnedTensor values = copy_as(DType::F64, x, [&](double value) { return value * factor; });
    if (const auto bias = call.optional_tensor("bias")) {
      for (std::int64_t i = 0; i < x.numel(); ++i)
        set_real(values.view, i, real_at(values.view, i) + real_at(*bias, i));
    }
    return {{x.type(), values, Bounds(x.numel(), Bound{0.25})}};
  }
};

inline const Registry& scale_registry() {
  static const Registry registry = [] {
    OpFamily family;
    family.add<ScaleOp>();
    Registry made;
    made.ops.add(family);
    return made;
  }();
  return registry;
}

inline Case scale_case(const std::string& arguments) {
  return parse_case("scale " + arguments, scale_registry().ops);
}

/// A kernel that is only named, for tests that make up its results.
class NamedKernel : public Kernel {
 public:
  explicit NamedKernel(std::string spec) : Kernel(std::move(spec), false) {}
  std::optional<Support> support(const Op&) const override { return Support{}; }
  PreparedCall prepare(const Call&) override { return {}; }
};

}  // namespace assay
