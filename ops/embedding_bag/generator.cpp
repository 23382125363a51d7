#include <algorithm>
#include <utility>

#include "harness/case/traverse.hpp"
#include "harness/draw/extents.hpp"
#include "harness/draw/model_sizes.hpp"
#include "harness/draw/values.hpp"
#include "harness/edit/layout.hpp"
#include "harness/memory/owned_tensor.hpp"
#include "ops/embedding_bag/embedding_bag.hpp"

namespace assay::ops::embedding_bag {
namespace {

struct BagShape {
  std::int64_t rows, width, bags, indices;
};

BagShape draw_shape(Draw& draw, Scale scale, bool has_table) {
  if (scale == Scale::Huge) {
    const Dims matrix = draw_huge_matrix(draw);
    return has_table ? BagShape{matrix[0], matrix[1], 16, 256}
                     : BagShape{1000, matrix[1], 512, matrix[0]};
  }
  if (scale == Scale::Tall) {
    const Dims table = draw_tall_matrix(draw);
    return {table[0], table[1], 16, 256};
  }
  if (scale == Scale::Model) {
    const ModelLookups lookups = draw_model_lookups(draw);
    return {lookups.rows, lookups.width, lookups.batch, lookups.batch * lookups.per_sample};
  }
  // Draw width, bag count and bag length together, so that any of them can be the long one.
  const Dims extents = draw_extents(draw, scale, 3);
  BagShape shape{.width = extents[0], .bags = extents[1], .indices = extents[1] * extents[2]};
  const std::int64_t elements = std::max<std::int64_t>(shape.indices * shape.width, 256);
  shape.rows = draw_extent(
      draw, std::max<std::int64_t>(elements / std::max<std::int64_t>(shape.width, 1), 3));
  if (scale != Scale::Small && draw.percent(22)) {
    const Dims table = draw_extents(draw, scale, 2);
    shape = {std::max(table[0], table[1]), std::min(table[0], table[1]), draw.between(1, 8),
             draw.between(8, 64)};
  }
  if (shape.bags > 0 && draw.percent(30)) shape.indices = draw.between(0, shape.indices + 3);
  if (shape.rows == 0 || (shape.indices == 0 && draw.percent(30)))
    shape.rows = shape.indices > 0 ? 1 : 0;
  return shape;
}

Values draw_offsets(Draw& draw) {
  if (draw.percent(25)) return {.steps = {{"even", {}}}};
  return {
      .steps = {{"ragged",
                 {draw.seed(), draw.one_of({0.0, 0.0, 0.2, 0.7}), draw.one_of({1.0, 1.0, 6.0})}}}};
}

/// Adds indices and offsets, and sets the options that go with them.
void add_bags(Draw& draw, const CaseRequest& request, const BagShape& shape, Case& test_case) {
  const DType index_dtype = draw.one_of(request.index_dtypes);
  Values rows = is_large(request.scale) ? draw_huge_indices(draw) : draw_indices(draw);
  if (draw.percent(30)) {
    const std::int64_t padding = test_case.option<std::int64_t>("padding_idx") =
        draw.one_of<std::int64_t>(
            {0, shape.rows - 1, draw.between(0, shape.rows), -draw.between(1, 3)});
    if (padding >= 0 && padding < shape.rows && draw.percent(70)) {
      rows.steps.push_back(
          {"sprinkle", {draw.seed(), draw.one_of({0.1, 0.5, 0.9}), static_cast<double>(padding)}});
    }
  }
  if (shape.bags > 0 && shape.indices >= shape.bags && draw.percent(18)) {
    add_input(
        test_case,
        dense_operand("indices", {index_dtype, {shape.bags, shape.indices / shape.bags}}, rows));
    return;
  }
  const bool closed = test_case.option<bool>("include_last_offset") = draw.percent(35);
  const DType offset_dtype = draw.percent(92) ? index_dtype : draw.one_of(request.index_dtypes);
  add_input(test_case, dense_operand("indices", {index_dtype, {shape.indices}}, rows));
  add_input(test_case, dense_operand("offsets", {offset_dtype, {shape.bags + (closed ? 1 : 0)}},
                                     draw_offsets(draw)));
}

bool is_max_mode(const Case& test_case) {
  return test_case.op->parameter("mode") && test_case.option<std::int64_t>("mode") == 2;
}

/// Removes whole bags, and leaves their indices to a neighbour.
Axis bag_axis(const Case& test_case) {
  AxisParts parts{
      .dims = {{"grad", 0}, {"output", 0}, {"bag_size", 0}, {"max_indices", 0}, {"offsets", 0}}};
  if (!test_case.find("offsets")) {
    parts.dims.insert(parts.dims.end(), {{"indices", 0}, {"per_sample_weights", 0}});
    return make_axis(test_case, parts);
  }
  Axis axis = make_axis(test_case, parts);
  axis.erase = [erase = axis.erase](Case& target, std::int64_t begin, std::int64_t end) {
    erase(target, begin, end);
    Operand& offsets = *target.find("offsets");
    if (begin == 0 && offsets.values.literals && offsets.numel() > 0) {
      std::fill_n(offsets.values.literals->begin(), size_of(offsets.dtype), std::byte{0});
    }
  };
  return axis;
}

Axis index_axis(const Case& test_case) {
  const int along = test_case.find("offsets") ? 0 : 1;
  return make_axis(test_case, {.dims = {{"indices", along}, {"per_sample_weights", along}},
                               .numbered_by = {"offsets"}});
}

Axis row_axis(const Case& test_case) {
  Axis axis = make_axis(test_case, {.dims = {{"weight", 0}, {"grad_weight", 0}},
                                    .numbered_by = {"indices"},
                                    .extent_option = "num_weights"});
  axis.erase = [erase = axis.erase](Case& target, std::int64_t begin, std::int64_t end) {
    erase(target, begin, end);
    auto& padding = target.option<std::int64_t>("padding_idx");
    padding = renumber(padding, begin, end, false);
  };
  return axis;
}

void drop_last_offset(Case& test_case) {
  Operand* const offsets = test_case.find("offsets");
  if (offsets && std::exchange(test_case.option<bool>("include_last_offset"), false)) {
    erase(*offsets, 0, std::max<std::int64_t>(offsets->numel() - 1, 0), offsets->numel());
  }
}

}  // namespace

void generate(Draw& draw, const CaseRequest& request, Case& test_case) {
  const Op& op = *test_case.op;
  const bool is_sparse = op.gradient_of && op.gradient_of->is_sparse();
  const BagShape shape = draw_shape(draw, request.scale, !is_sparse);
  add_bags(draw, request, shape, test_case);

  const bool whole = draw.percent(15);
  const auto add_data = [&](std::string_view name, const Dims& sizes, Role role) {
    const TensorType type{request.dtype, sizes};
    add_input(test_case,
              dense_operand(name, type,
                            is_large(request.scale) ? draw_huge_values(draw, request.dtype)
                            : whole ? draw_whole_numbers(draw)
                                    : draw_values(draw, type, role, geometry_along(sizes, 0))));
  };
  if (op.parameter("weight")) {
    add_data("weight", {shape.rows, shape.width}, Role::Terms);
    if (request.scale == Scale::Huge)
      test_case.find("weight")->values = draw_huge_table_values(draw, request.dtype, shape.width);
  } else {
    test_case.option<std::int64_t>("num_weights") = shape.rows;
  }
  if (op.parameter("grad")) {
    add_data("grad", {shape.bags, shape.width},
             op.parameter("weight") ? Role::Scales : Role::Terms);
  }
  if (!op.parameter("mode")) return;

  const std::int64_t mode = test_case.option<std::int64_t>("mode") =
      draw.weighted({45, 28, is_sparse ? 0 : 27});
  if (mode == 0 && draw.percent(45))
    add_data("per_sample_weights", Dims(test_case.find("indices")->sizes), Role::Scales);
  for (const char* flag : {"scale_grad_by_freq", "sparse"}) {
    if (op.parameter(flag))
      test_case.option<bool>(flag) = draw.percent(op.parameter("grad") ? 35 : 10);
  }
  if (mode == 2 && op.parameter("max_indices")) {
    const Operand* const offsets = test_case.find("offsets");
    const DType dtype =
        offsets && offsets->dtype == DType::I64 ? DType::I64 : test_case.find("indices")->dtype;
    add_input(test_case,
              dense_operand("max_indices", {dtype, {shape.bags, shape.width}},
                            {.steps = {{"ints", {draw.seed(), 0, 999999}}}, .derived = true}));
  }
}

std::vector<Axis> axes(const Case& test_case) {
  AxisParts width{
      .dims = {{"weight", 1}, {"grad", 1}, {"output", 1}, {"grad_weight", 1}, {"values", 1}},
      .independent = test_case.op->parameter("mode") != nullptr};
  if (is_max_mode(test_case)) width.dims.emplace_back("max_indices", 1);
  return {make_axis(test_case, width), index_axis(test_case), bag_axis(test_case),
          row_axis(test_case)};
}

std::optional<Axis> batch_axis(const Case& test_case) {
  if (!test_case.find("offsets")) return bag_axis(test_case);
  const auto erase_with_indices = [](Case& target, std::int64_t begin, std::int64_t end) {
    const Operand& offsets = *target.find("offsets");
    const auto start_of = [&](std::int64_t bag) {
      return bag < offsets.numel()
                 ? load_integer(offsets.dtype,
                                &offsets.values.literals->at(bag * size_of(offsets.dtype)))
                 : target.find("indices")->numel();
    };
    index_axis(target).erase(target, start_of(begin), start_of(end));
    bag_axis(target).erase(target, begin, end);
  };
  return Axis{test_case.outputs.front().sizes[0], erase_with_indices};
}

std::vector<Edit> simplifications(const Case&) { return {drop_last_offset}; }

bool make_disputed(Draw& draw, Case& test_case) {
  Operand* const offsets = test_case.find("offsets");
  const std::int64_t indices = test_case.find("indices")->numel();
  if (offsets == nullptr || indices == 0) return false;
  if (!test_case.option<bool>("include_last_offset")) {
    const Axis bags = bag_axis(test_case);
    bags.erase(test_case, 0, bags.extent);
    return true;
  }
  const OwnedTensor values = allocate_tensor({offsets->dtype, offsets->sizes});
  fill(offsets->values, {{offsets->numel(), draw.between(0, indices - 1), true, true}},
       values.view);
  offsets->values = {.literals = dense_bytes(values.view)};
  return true;
}

}  // namespace assay::ops::embedding_bag
