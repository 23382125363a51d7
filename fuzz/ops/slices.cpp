#include "fuzz/ops/slices.hpp"

#include <bit>

#include "fuzz/edit/layout.hpp"
#include "harness/ops/families.hpp"

namespace assay::fuzz {
namespace {

/// Whether an operand has the shape of a reduction's result, and not that of its input.
bool is_reduced(const Case& spec, std::string_view name) {
  return spec.op->parameter("keepdim") != nullptr && name != "self" && name != "grad_input";
}

/// The dim of `operand` that runs along dim `d` of the input, or -1.
int dim_within(const Case& spec, const Operand& operand, DimMask sliced, int d) {
  if (!is_reduced(spec, operand.name) || spec.option<bool>("keepdim")) return d;
  return contains(sliced, d) ? -1 : d - std::popcount(sliced & ((DimMask{1} << d) - 1));
}

void for_each_dim_number(Case& spec, const std::function<void(std::int64_t&)>& change) {
  OptionValue& dim = spec.option_value("dim");
  if (auto* const list = std::get_if<IntList>(&dim)) {
    std::ranges::for_each(*list, change);
  } else {
    change(std::get<std::int64_t>(dim));
  }
}

void drop_dim(Case& spec, int d) {
  const int rank = sliced_sizes(spec).size();
  const DimMask sliced = sliced_dims(spec, rank);
  for (std::size_t i = 0; i < spec.operand_count(); ++i) {
    const int own = dim_within(spec, spec.operand(i), sliced, d);
    if (own >= 0) squeeze(spec.operand(i), own);
  }
  if (spec.op->parameter("input_sizes")) {
    auto& sizes = spec.option<IntList>("input_sizes");
    sizes.erase(sizes.begin() + d);
  }
  if (auto* const list = std::get_if<IntList>(&spec.option_value("dim"))) {
    std::erase_if(*list, [&](std::int64_t dim) { return dim == d || dim == d - rank; });
  }
  for_each_dim_number(spec, [&](std::int64_t& dim) {
    if (dim > d) --dim;
    if (dim < d - rank) ++dim;
  });
}

}  // namespace

Operand SlicedShape::draw_input(Draw& draw, std::string_view name, Role role) const {
  return dense_operand(name, type,
                       scale == Scale::Huge
                           ? draw_huge_values(draw, type.dtype)
                           : draw_values(draw, type, role, geometry_along(type.sizes, dim)));
}

SlicedShape draw_sliced_shape(Draw& draw, const Wish& wish) {
  if (wish.scale == Scale::Huge) {
    const Dims matrix = draw_huge_matrix(draw);
    return draw.percent(60) ? SlicedShape{{wish.dtype, matrix}, 1, wish.scale}
                            : SlicedShape{{wish.dtype, {matrix[1], matrix[0]}}, 0, wish.scale};
  }
  const Dims sizes = draw_extents(draw, wish.scale, draw_rank(draw, wish.scale));
  const int last = std::max(sizes.size() - 1, 0);
  const auto longest = static_cast<int>(std::ranges::max_element(sizes) - sizes.begin());
  return {{wish.dtype, sizes},
          draw.one_of({last, longest, static_cast<int>(draw.between(0, last))}),
          wish.scale};
}

std::int64_t spell_dim(Draw& draw, int dim, int rank) {
  return draw.percent(40) ? dim - std::max(rank, 1) : dim;
}

std::vector<Axis> slice_axes(const Case& spec) {
  const Dims sizes = sliced_sizes(spec);
  const DimMask sliced = sliced_dims(spec, sizes.size());
  std::vector<Axis> axes;
  for (int d = 0; d < sizes.size(); ++d) {
    AxisParts parts{
        .extent_option = "input_sizes", .entry = d, .independent = !contains(sliced, d)};
    for (std::size_t i = 0; i < spec.operand_count(); ++i) {
      const Operand& operand = spec.operand(i);
      if (contains(sliced, d) && is_reduced(spec, operand.name)) continue;
      parts.dims.emplace_back(operand.name, dim_within(spec, operand, sliced, d));
    }
    axes.push_back(make_axis(spec, parts));
  }
  return axes;
}

std::vector<Edit> slice_simplifications(const Case& spec) {
  const Dims sizes = sliced_sizes(spec);
  std::vector<Edit> edits;
  for (int d = 0; d < sizes.size(); ++d) {
    if (sizes[d] == 1) edits.emplace_back([d](Case& target) { drop_dim(target, d); });
  }
  edits.emplace_back([rank = std::max(sizes.size(), 1)](Case& target) {
    for_each_dim_number(target,
                        [&](std::int64_t& dim) { dim += dim < 0 && dim >= -rank ? rank : 0; });
  });
  if (const auto* const list = std::get_if<IntList>(&spec.option_value("dim"))) {
    for (std::ptrdiff_t i = 0; i < std::ssize(*list) && list->size() > 1; ++i) {
      edits.emplace_back([i](Case& target) {
        auto& dims = target.option<IntList>("dim");
        dims.erase(dims.begin() + i);
      });
    }
  }
  return edits;
}

}  // namespace assay::fuzz
