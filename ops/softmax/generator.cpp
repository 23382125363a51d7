#include "ops/common/slice_generator.hpp"
#include "ops/softmax/softmax.hpp"

namespace assay::ops::softmax {

void generate(Draw& draw, const CaseRequest& request, Case& test_case) {
  const SlicedShape shape = draw_sliced_shape(draw, request);
  test_case.option<std::int64_t>("dim") = spell_dim(draw, shape.dim, shape.type.sizes.size());
  const bool has_self = test_case.op->parameter("self") != nullptr;
  if (has_self) add_input(test_case, shape.draw_input(draw, "self", Role::Logits));
  if (!test_case.op->gradient_of) return;

  add_input(test_case,
            shape.draw_input(draw, "grad", draw.percent(50) ? Role::Terms : Role::Scales));
  Operand& output = add_input(test_case, shape.draw_input(draw, "output", Role::Logits));
  if (request.scale != Scale::Huge) {
    if (has_self) output.values = {};
    output.values.derived = true;
  } else if (has_self) {
    // A fourth full operand would not fit in memory.
    Operand& grad = *test_case.find("grad");
    grad.strides = {0, 0};
    grad.values = {.steps = {{"const", {1}}, {"tile", {1}}}};
  }
}

}  // namespace assay::ops::softmax
