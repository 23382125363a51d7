#include "assay/ops/reduce.hpp"

#include "ops/common/slice_generator.hpp"
#include "ops/reduce/reduce.hpp"

namespace assay::ops::reduce {
namespace {

/// `shape.dim`, alone or with others in any order, or the empty list that stands for all.
IntList draw_dim_list(Draw& draw, const SlicedShape& shape) {
  const int rank = shape.type.sizes.size();
  const int others = shape.scale == Scale::Huge ? 0 : draw.weighted({55, 30, 5, 10});
  if (others == 3) return {};
  IntList dims{spell_dim(draw, shape.dim, rank)};
  for (int d = 0; d < rank && others > 0; ++d) {
    if (d != shape.dim && (others == 2 || draw.percent(50)))
      dims.push_back(spell_dim(draw, d, rank));
  }
  draw.shuffle(dims);
  return dims;
}

/// One slice of more than 2^31 elements, nearly all zero so that its sum is exact, in which the
/// last elements decide the result.
Operand draw_huge_slice(Draw& draw, DType dtype) {
  return dense_operand("self", {dtype, {kHugeElements + draw.between(0, 100)}},
                       {.steps = {{"ints", {draw.seed(), -1, 1}},
                                  {"sprinkle", {draw.seed(), 0.9999, 0}},
                                  {"tile", {1000003}},
                                  {"put", {-1, 30000}},
                                  {"put", {-2, -100}}}});
}

}  // namespace

void generate(Reduction reduction, Draw& draw, const CaseRequest& request, Case& test_case) {
  const bool is_backward = test_case.op->gradient_of.has_value();
  const bool is_huge = request.scale == Scale::Huge;
  test_case.option<bool>("keepdim") = draw.percent(40);
  if (is_huge && !is_backward && reduction != Reduction::Mean && draw.percent(35)) {
    add_input(test_case, draw_huge_slice(draw, request.dtype));
    return;
  }

  SlicedShape shape = draw_sliced_shape(draw, request);
  Dims& sizes = shape.type.sizes;
  const IntList& dims = test_case.option<IntList>("dim") = draw_dim_list(draw, shape);
  const DimMask reduced = dim_mask(Dims(dims), sizes.size());
  const bool needs_elements = is_extremum(reduction);
  for (int d = 0; d < sizes.size(); ++d) {
    if (needs_elements && contains(reduced, d) && sizes[d] == 0) sizes[d] = 1;
  }

  if (test_case.op->parameter("self")) {
    add_input(test_case, shape.draw_input(draw, "self", Role::Terms));
  } else {
    test_case.option<IntList>("input_sizes") = {sizes.begin(), sizes.end()};
  }
  if (!is_backward) return;
  const TensorType result{request.dtype,
                          reduced_sizes(sizes, reduced, test_case.option<bool>("keepdim"))};
  add_input(test_case, dense_operand("grad", result, draw_values(draw, result, Role::Scales)));
  if (!is_extremum(reduction)) return;
  add_input(test_case, dense_operand("result", result, {.derived = true}));
  if (is_huge) {
    // The reference would take a minute to find the result, so every slice is given the same one.
    test_case.find("self")->values = {
        .steps = {{"ints", {draw.seed(), -8, 8}}, {"tile", {1000003}}}};
    test_case.find("result")->values = {
        .steps = {{"const", {reduction == Reduction::Max ? 8.0 : -8.0}}}};
  }
}

}  // namespace assay::ops::reduce
