#include <algorithm>

#include "assay/multiples.hpp"
#include "harness/draw/extents.hpp"
#include "harness/draw/model_sizes.hpp"
#include "harness/draw/values.hpp"
#include "ops/table_bags/table_bags.hpp"

namespace assay::ops::table_bags {
namespace {

struct BatchShape {
  std::vector<TableShape> tables;
  std::int64_t samples, indices;
};

BatchShape draw_model_shape(Draw& draw) {
  const ModelLookups lookups = draw_model_lookups(draw);
  const std::int64_t count = draw.one_of({2, 4, 8});
  BatchShape shape{.samples = lookups.batch / 2, .indices = lookups.batch * lookups.per_sample * 2};
  for (std::int64_t t = 0; t < count; ++t) {
    shape.tables.push_back({draw.percent(25) ? draw.between(3, 100) : lookups.rows / count + 1,
                            draw.percent(70) ? lookups.width : draw.one_of({16, 32, 48, 64})});
  }
  return shape;
}

BatchShape draw_shape(Draw& draw, Scale scale) {
  if (is_large(scale)) {
    const Dims table = scale == Scale::Huge ? draw_huge_matrix(draw) : draw_tall_matrix(draw);
    return {{{table[0], table[1]}}, 16, 256};
  }
  if (scale == Scale::Model) return draw_model_shape(draw);
  // Width, batch and bag length are drawn together, so that any of them can be the long one.
  const Dims extents = draw_extents(draw, scale, 3);
  const std::int64_t width = extents[0], samples = extents[1], lookups = samples * extents[2];
  const std::int64_t room = std::max<std::int64_t>(lookups * width, 256);
  // Kernels that pass their tables in a fixed-size argument block have to split long lists.
  const bool many = samples <= 64 && draw.percent(scale == Scale::Small ? 1 : 8);
  const std::int64_t count = many ? draw.between(9, scale == Scale::Small ? 40 : 300)
                                  : 1 + draw.weighted({22, 45, 22, 11});
  const bool same_width = !many && draw.percent(20);
  BatchShape shape{.samples = samples, .indices = lookups * std::min<std::int64_t>(count, 2)};
  for (std::int64_t t = 0; t < count; ++t) {
    // One table is drawn at the requested scale, and narrow ones around it make its columns uneven.
    std::int64_t columns = width;
    if (t > 0 && !same_width)
      columns = draw.percent(3) ? 0 : draw_extent(draw, lookups > 512 ? 3 : 20);
    const std::int64_t most_rows = t > 0 ? 6 : room / std::max<std::int64_t>(width, 1);
    shape.tables.push_back({draw_extent(draw, std::max<std::int64_t>(most_rows, 3)), columns});
  }
  if (scale != Scale::Small && !many && draw.percent(22)) {
    const Dims table = draw_extents(draw, scale, 2);
    shape.tables = {{std::max<std::int64_t>({table[0], table[1], 1}), std::min(table[0], table[1])},
                    {draw.between(1, 5), draw.between(1, 5)}};
    shape.samples = draw.between(1, 8);
    shape.indices = draw.between(8, 200);
  }
  // Libraries' fast paths, and some whole libraries, take only such widths.
  if (lookups <= 512 && !many && draw.percent(25)) {
    const std::int64_t multiple = draw.one_of({4, 8, 16});
    for (TableShape& table : shape.tables) table.width = round_up(table.width, multiple);
  }
  if (many) shape.indices += count;
  if (draw.percent(30)) shape.indices = draw.between(0, shape.indices + 3);
  if (shape.samples == 0) shape.indices = 0;
  if (shape.indices == 0 && draw.percent(30)) shape.tables.front().rows = 0;
  draw.shuffle(shape.tables);
  return shape;
}

void add_bags(Draw& draw, const CaseRequest& request, const BatchShape& shape, Case& test_case) {
  const DType index_dtype = draw.one_of(request.index_dtypes);
  const DType offset_dtype = draw.percent(92) ? index_dtype : draw.one_of(request.index_dtypes);
  add_input(test_case,
            dense_operand("indices", {index_dtype, {shape.indices}},
                          is_large(request.scale) ? draw_huge_indices(draw) : draw_indices(draw)));
  PatternStep lengths{"even", {}};
  if (draw.percent(75)) {
    lengths = {"ragged",
               {draw.seed(), draw.one_of({0.0, 0.0, 0.2, 0.7}), draw.one_of({1.0, 1.0, 6.0})}};
  }
  add_input(test_case,
            dense_operand("offsets", {offset_dtype, {std::ssize(shape.tables) * shape.samples + 1}},
                          {.steps = {lengths}}));
}

/// Random bytes would mostly give scales that overflow, or are NaN.
Values draw_quantized_rows(Draw& draw, Scale scale, std::int64_t row_bytes, std::int64_t bits) {
  std::vector<PatternStep> steps{{"bits", {draw.seed()}}};
  const int kind = is_large(scale) ? 0 : draw.weighted({62, 15, 15, 8});
  if (kind == 3) return {.steps = steps};
  if (kind == 2) steps.push_back({"sprinkle", {draw.seed(), 0.7, draw.one_of({0.0, 255.0})}});
  // As a top byte, 0x3c to 0x43 are sizes near 1 in both dtypes, 0 is tiny, and 0x80 is the sign.
  const int of_scale = draw.one_of({0x3c, 0x3c, 0x3f, 0x38, 0x43, 0xbc, kind == 2 ? 0 : 0x30});
  const int of_bias = draw.one_of({0xbf, 0xbf, 0xc3, 0x3f, 0x47, 0});
  steps = with_top_bytes(std::move(steps), row_bytes, bits, of_scale, of_bias);
  if (bits == 8 && draw.percent(40)) steps = with_short_mantissas(std::move(steps), row_bytes);
  if (kind == 1) {
    // A scale of 2 and a bias of -8, whose sums are exact.
    const auto size = static_cast<double>(size_of(quantized_scale_dtype(bits)));
    const auto period = static_cast<double>(row_bytes);
    steps = with_top_bytes({steps.front(), {"mask", {period, period - 2 * size, period, 0}}},
                           row_bytes, bits, 0x40, bits == 8 ? 0xc1 : 0xc8);
  }
  // Whole rows repeat, or the scales would move.
  if (is_large(scale)) steps.push_back({"tile", {static_cast<double>(row_bytes * 1009)}});
  return {.steps = steps};
}

/// A sum of squares is never negative, so neither is a state.
Values draw_state(Draw& draw, Scale scale) {
  const double seed = draw.seed();
  if (is_large(scale)) return {.steps = {{"uniform", {seed, 0, 2}}, {"tile", {1000003}}}};
  switch (draw.weighted({25, 45, 20, 10})) {
    case 0: return {};
    case 1: return {.steps = {{"uniform", {seed, 0, draw.one_of({1e-6, 1.0, 1.0, 1000.0})}}}};
    case 2: return {.steps = {{"ints", {seed, 0, 4}}}};
    default: return {.steps = {{"pick", {seed, 0, 1e-30, 1, 1e30}}}};
  }
}

void add_optimizer(Draw& draw, Scale scale, const BatchShape& shape, Case& test_case) {
  test_case.option<double>("lr") = draw.one_of({1.0, 0.5, 0.1, 0.1, 0.01, 1e-3, 3.0, -0.25, 0.0});
  if (draw.percent(45)) test_case.option<double>("eps") = draw.one_of({0.0, 1e-10, 1e-3, 0.1, 1.0});
  // A huge case is judged by columns, which a row-wise state ties together, and a state for each
  // element would not fit in memory.
  const auto optimizer = static_cast<Optimizer>(scale == Scale::Huge ? 0 : draw.between(0, 2));
  test_case.option<std::string>("optimizer") = kOptimizerNames.at(static_cast<int>(optimizer));
  for (const TableShape& table : shape.tables) {
    if (optimizer == Optimizer::Sgd) break;
    const Dims sizes =
        optimizer == Optimizer::Adagrad ? Dims{table.rows, table.width} : Dims{table.rows};
    add_input(test_case, dense_operand("state", {DType::F32, sizes}, draw_state(draw, scale)));
  }
}

}  // namespace

std::vector<PatternStep> with_top_bytes(std::vector<PatternStep> steps, std::int64_t row_bytes,
                                        std::int64_t bits, int of_scale, int of_bias) {
  const auto period = static_cast<double>(row_bytes);
  const double bias = period - static_cast<double>(size_of(quantized_scale_dtype(bits)));
  steps.push_back({"mask", {period, bias - 1, bias, static_cast<double>(of_scale)}});
  steps.push_back({"mask", {period, period - 1, period, static_cast<double>(of_bias)}});
  return steps;
}

std::vector<PatternStep> with_short_mantissas(std::vector<PatternStep> steps,
                                              std::int64_t row_bytes) {
  const auto period = static_cast<double>(row_bytes);
  for (const double first : {period - 8, period - 4})
    steps.push_back({"mask", {period, first, first + 2, 0}});
  return steps;
}

void generate(Draw& draw, const CaseRequest& request, Case& test_case) {
  const Op& op = *test_case.op;
  const Scale scale = request.scale;
  const BatchShape shape = draw_shape(draw, scale);
  add_bags(draw, request, shape, test_case);

  const bool is_quantized = op.parameter("bits") != nullptr;
  const DType dtype = is_quantized ? DType::F32 : request.dtype;
  const bool whole = draw.percent(15);
  const auto add_data = [&](std::string_view name, const Dims& sizes, Role role) -> Operand& {
    const TensorType type{dtype, sizes};
    return add_input(test_case, dense_operand(name, type,
                                              is_large(scale) ? draw_huge_values(draw, dtype)
                                              : whole ? draw_whole_numbers(draw)
                                                      : draw_values(draw, type, role,
                                                                    geometry_along(sizes, 0))));
  };
  const std::int64_t bits = is_quantized ? draw.one_of({8, 4, 2}) : 0;
  if (is_quantized) test_case.option<std::int64_t>("bits") = bits;
  std::int64_t total_width = 0;
  for (const auto [rows, width] : shape.tables) {
    total_width += width;
    if (is_quantized) {
      const std::int64_t codes = is_large(scale) ? width : divide_up(width * bits, 8);
      const std::int64_t bytes = codes - quantized_code_bytes(0, bits);
      add_input(test_case, dense_operand("weights", {DType::U8, {rows, bytes}},
                                         draw_quantized_rows(draw, scale, bytes, bits)));
    } else if (op.parameter("weights")) {
      Operand& table = add_data("weights", {rows, width}, Role::Terms);
      if (scale == Scale::Huge) table.values = draw_huge_table_values(draw, dtype, width);
    } else {
      test_case.option<IntList>("table_rows").push_back(rows);
      test_case.option<IntList>("table_widths").push_back(width);
    }
  }
  if (op.parameter("grad")) {
    add_data("grad", {shape.samples, total_width},
             op.parameter("weights") ? Role::Scales : Role::Terms);
  }
  if (op.parameter("optimizer")) add_optimizer(draw, scale, shape, test_case);
  if (!op.parameter("mode")) return;
  const std::int64_t mode = test_case.option<std::int64_t>("mode") = draw.percent(33) ? 1 : 0;
  if (mode == 0 && draw.percent(45)) add_data("per_sample_weights", {shape.indices}, Role::Scales);
}

}  // namespace assay::ops::table_bags
