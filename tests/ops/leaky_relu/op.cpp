// An op that assay only checks: it has no struct in core, and no kernels of assay's.

#include <ATen/ops/leaky_relu.h>

#include "assay/elements.hpp"
#include "harness/bounds/term_sum.hpp"
#include "harness/draw/extents.hpp"
#include "harness/draw/values.hpp"
#include "harness/op/op_set.hpp"
#include "ops/common/aten_op.hpp"

namespace assay::ops::leaky_relu {
namespace {

double slope_of(const Call& call) { return call.test_case->option<double>("slope"); }

class LeakyRelu : public AtenOp {
 public:
  LeakyRelu()
      : AtenOp({.name = "leaky_relu",
                .parameters = {{"x", ParameterKind::Tensor}, {"slope", ParameterKind::Float, 0.01}},
                .outputs = {"out"},
                .dtypes = {DType::F32, DType::F64}}) {}

  std::vector<TensorType> output_types(const Call& call) const override {
    if (!is_float(call.tensor("x").dtype)) throw InvalidArgument("x", " must hold floats");
    return {call.tensor("x").type()};
  }

  void generate(Draw& draw, const CaseRequest& request, Case& test_case) const override {
    const bool is_huge = request.scale == Scale::Huge;
    const TensorType type{
        request.dtype, is_huge ? draw_huge_matrix(draw)
                               : draw_extents(draw, request.scale, draw_rank(draw, request.scale))};
    add_input(test_case, dense_operand("x", type,
                                       is_huge ? draw_huge_values(draw, type.dtype)
                                               : draw_values(draw, type, Role::Terms)));
    test_case.option<double>("slope") = draw.one_of({0.01, 0.2, 0.5});
  }

  std::vector<Axis> axes(const Case& test_case) const override {
    std::vector<Axis> all;
    for (int d = 0; d < test_case.inputs[0].sizes.size(); ++d) {
      all.push_back(make_axis(test_case, {.dims = {{"x", d}, {"out", d}}, .independent = true}));
    }
    return all;
  }

  aten::Baseline baseline(const Call& call) const override {
    return {[x = aten::wrap(call.tensor("x")), slope = slope_of(call)] {
      return aten::Tensors{at::leaky_relu(x, slope)};
    }};
  }

  PyTorchCode pytorch_code() const override {
    return {"expected = torch.nn.functional.leaky_relu(x, slope)"};
  }

 private:
  aten::Tensors oracle(const Call& call) const override {
    return {at::leaky_relu(aten::upcast(call.tensor("x")), slope_of(call))};
  }

  /// Below zero, the slope and the product each round once.
  std::vector<Bounds> bounds(const Call& call, const Allowances& allowances) const override {
    const TensorView& x = call.tensor("x");
    const ErrorModel model(x.dtype, allowances);
    Bounds all(x.numel());
    for (std::int64_t i = 0; i < x.numel(); ++i) {
      TermSum product;
      product.add(std::min(real_at(x, i), 0.0), slope_of(call));
      // Only the error: a zero may have either sign here, unlike that of a sum.
      all[i].error = product.bound(model, 2).error;
    }
    return first_output(std::move(all));
  }
};

std::vector<WorkloadGroup> workloads() {
  return {{"leaky_relu",
           {{.shape = "64x1024",
             .case_text = "leaky_relu x=f32[64,1024]:normal(1,0,1)",
             .is_quick = true}}}};
}

}  // namespace

OpFamily family() {
  OpFamily family{.workloads = workloads};
  family.add<LeakyRelu>();
  return family;
}

}  // namespace assay::ops::leaky_relu
