#include "fuzz/ops/slices.hpp"

namespace assay::fuzz {
namespace {

void generate(Draw& draw, const Wish& wish, Case& spec) {
  const SlicedShape shape = draw_sliced_shape(draw, wish);
  std::vector<Reduction> choices{Reduction::Sum, Reduction::Max, Reduction::Min};
  if (is_float(wish.dtype)) choices.push_back(Reduction::Mean);
  if (wish.scale != Scale::Huge) choices.push_back(Reduction::Prod);
  const Reduction reduction = draw.one_of(choices);
  spec.option<std::string>("reduction") = name_of(reduction);
  spec.option<std::int64_t>("dim") = spell_dim(draw, shape.dim, shape.type.sizes.size());

  const bool is_product = reduction == Reduction::Prod;
  add_input(spec, shape.draw_input(draw, "self", is_product ? Role::Factors : Role::Terms));
  if (spec.op->parameter("grad")) {
    add_input(spec, shape.draw_input(draw, "grad", is_product ? Role::Scales : Role::Terms));
  }
}

}  // namespace

const Strategy kBroadcastedReduceStrategy{generate, slice_axes, slice_simplifications};

}  // namespace assay::fuzz
