#include "fuzz/ops/slices.hpp"

namespace assay::fuzz {
namespace {

void generate(Draw& draw, const Wish& wish, Case& spec) {
  const SlicedShape shape = draw_sliced_shape(draw, wish);
  spec.option<std::int64_t>("dim") = spell_dim(draw, shape.dim, shape.type.sizes.size());
  const bool has_self = spec.op->parameter("self") != nullptr;
  if (has_self) add_input(spec, shape.draw_input(draw, "self", Role::Logits));
  if (spec.op->saved_input.empty()) return;

  add_input(spec, shape.draw_input(draw, "grad", draw.percent(50) ? Role::Terms : Role::Scales));
  Operand& output = add_input(spec, shape.draw_input(draw, "output", Role::Logits));
  if (wish.scale != Scale::Huge) {
    if (has_self) output.values = {};
    output.values.forward = true;
  } else if (has_self) {
    // A fourth full operand would not fit in memory.
    Operand& grad = *spec.find("grad");
    grad.strides = {0, 0};
    grad.values = {.steps = {{"const", {1}}, {"tile", {1}}}};
  }
}

}  // namespace

const Strategy kSoftmaxStrategy{generate, slice_axes, slice_simplifications};

}  // namespace assay::fuzz
