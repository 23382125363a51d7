#include "ops/broadcasted_reduce/broadcasted_reduce.hpp"
#include "ops/common/slice_generator.hpp"

namespace assay::ops::broadcasted_reduce {

void generate(Draw& draw, const CaseRequest& request, Case& test_case) {
  const SlicedShape shape = draw_sliced_shape(draw, request);
  std::vector<Reduction> choices{Reduction::Sum, Reduction::Max, Reduction::Min};
  if (is_float(request.dtype)) choices.push_back(Reduction::Mean);
  if (request.scale != Scale::Huge) choices.push_back(Reduction::Prod);
  const Reduction reduction = draw.one_of(choices);
  test_case.option<std::string>("reduction") = name_of(reduction);
  test_case.option<std::int64_t>("dim") = spell_dim(draw, shape.dim, shape.type.sizes.size());

  const bool is_product = reduction == Reduction::Prod;
  add_input(test_case, shape.draw_input(draw, "self", is_product ? Role::Factors : Role::Terms));
  if (test_case.op->parameter("grad")) {
    add_input(test_case, shape.draw_input(draw, "grad", is_product ? Role::Scales : Role::Terms));
  }
}

}  // namespace assay::ops::broadcasted_reduce
