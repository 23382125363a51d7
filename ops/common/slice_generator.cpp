#include "ops/common/slice_generator.hpp"

#include <bit>

#include "harness/edit/layout.hpp"
#include "ops/common/sliced_dims.hpp"

namespace assay::ops {
namespace {

/// Whether an operand has the shape of a reduction's result, and not that of its input.
bool is_reduced(const Case& test_case, std::string_view name) {
  return test_case.op->parameter("keepdim") != nullptr && name != "self" && name != "grad_input";
}

/// The dim of `operand` that runs along dim `d` of the input, or -1.
int dim_within(const Case& test_case, const Operand& operand, DimMask sliced, int d) {
  if (!is_reduced(test_case, operand.name) || test_case.option<bool>("keepdim")) return d;
  return contains(sliced, d) ? -1 : d - std::popcount(sliced & ((DimMask{1} << d) - 1));
}

void for_each_dim_number(Case& test_case, const std::function<void(std::int64_t&)>& change) {
  OptionValue& dim = test_case.option_value("dim");
  if (auto* const list = std::get_if<IntList>(&dim)) {
    std::ranges::for_each(*list, change);
  } else {
    change(std::get<std::int64_t>(dim));
  }
}

void drop_dim(Case& test_case, int d) {
  const int rank = sliced_sizes(test_case).size();
  const DimMask sliced = sliced_dims(test_case, rank);
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    const int own = dim_within(test_case, test_case.operand(i), sliced, d);
    if (own >= 0) squeeze(test_case.operand(i), own);
  }
  if (test_case.op->parameter("input_sizes")) {
    auto& sizes = test_case.option<IntList>("input_sizes");
    sizes.erase(sizes.begin() + d);
  }
  if (auto* const list = std::get_if<IntList>(&test_case.option_value("dim"))) {
    std::erase_if(*list, [&](std::int64_t dim) { return dim == d || dim == d - rank; });
  }
  for_each_dim_number(test_case, [&](std::int64_t& dim) {
    if (dim > d) --dim;
    if (dim < d - rank) ++dim;
  });
}

}  // namespace

Operand SlicedShape::draw_input(Draw& draw, std::string_view name, Role role) const {
  // Only whole numbers keep the bound of a sum of 2^24 terms tight.
  if (scale == Scale::Tall && role != Role::Factors && type.sizes[dim] > 2)
    return dense_operand(name, type,
                         {.steps = {{"ints", {draw.seed(), -1, 1}}, {"tile", {1000003}}}});
  return dense_operand(name, type,
                       is_large(scale) && role != Role::Factors
                           ? draw_huge_values(draw, type.dtype)
                           : draw_values(draw, type, role, geometry_along(type.sizes, dim)));
}

SlicedShape draw_sliced_shape(Draw& draw, const CaseRequest& request) {
  if (request.scale == Scale::Huge) {
    const Dims matrix = draw_huge_matrix(draw);
    return draw.percent(60)
               ? SlicedShape{{request.dtype, matrix}, 1, request.scale}
               : SlicedShape{{request.dtype, {matrix[1], matrix[0]}}, 0, request.scale};
  }
  const Dims sizes = draw_extents(draw, request.scale, draw_rank(draw, request.scale));
  const int last = std::max(sizes.size() - 1, 0);
  const auto longest = static_cast<int>(std::ranges::max_element(sizes) - sizes.begin());
  if (request.scale == Scale::Model && draw.percent(60))
    return {{request.dtype, sizes}, last, request.scale};
  return {{request.dtype, sizes},
          draw.one_of({last, longest, static_cast<int>(draw.between(0, last))}),
          request.scale};
}

std::int64_t spell_dim(Draw& draw, int dim, int rank) {
  return draw.percent(40) ? dim - std::max(rank, 1) : dim;
}

std::vector<Axis> slice_axes(const Case& test_case) {
  const Dims sizes = sliced_sizes(test_case);
  const DimMask sliced = sliced_dims(test_case, sizes.size());
  std::vector<Axis> axes;
  for (int d = 0; d < sizes.size(); ++d) {
    AxisParts parts{
        .extent_option = "input_sizes", .entry = d, .independent = !contains(sliced, d)};
    for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
      const Operand& operand = test_case.operand(i);
      if (contains(sliced, d) && is_reduced(test_case, operand.name)) continue;
      parts.dims.emplace_back(operand.name, dim_within(test_case, operand, sliced, d));
    }
    axes.push_back(make_axis(test_case, parts));
  }
  return axes;
}

std::vector<Edit> slice_simplifications(const Case& test_case) {
  const Dims sizes = sliced_sizes(test_case);
  std::vector<Edit> edits;
  for (int d = 0; d < sizes.size(); ++d) {
    if (sizes[d] == 1) edits.emplace_back([d](Case& target) { drop_dim(target, d); });
  }
  edits.emplace_back([rank = std::max(sizes.size(), 1)](Case& target) {
    for_each_dim_number(target,
                        [&](std::int64_t& dim) { dim += dim < 0 && dim >= -rank ? rank : 0; });
  });
  if (const auto* const list = std::get_if<IntList>(&test_case.option_value("dim"))) {
    for (std::ptrdiff_t i = 0; i < std::ssize(*list) && list->size() > 1; ++i) {
      edits.emplace_back([i](Case& target) {
        auto& dims = target.option<IntList>("dim");
        dims.erase(dims.begin() + i);
      });
    }
  }
  return edits;
}

}  // namespace assay::ops
