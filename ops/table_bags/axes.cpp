#include <algorithm>

#include "harness/edit/layout.hpp"
#include "harness/memory/owned_tensor.hpp"
#include "ops/table_bags/table_bags.hpp"

namespace assay::ops::table_bags {
namespace {

Operand* member_of(Case& test_case, std::string_view list, std::int64_t member) {
  for (Operand& input : test_case.inputs) {
    if (input.name == list && member-- == 0) return &input;
  }
  return nullptr;
}

/// Removes [begin, end) along `dim`, if there is such an operand with such a dim.
void erase_along(Operand* operand, int dim, std::int64_t begin, std::int64_t end) {
  if (operand != nullptr && dim < operand->sizes.size()) erase(*operand, dim, begin, end);
}

/// Null if the op has no such list of numbers, or the list has no such entry.
std::int64_t* entry_of(Case& test_case, std::string_view option, std::int64_t entry) {
  if (!test_case.op->parameter(option)) return nullptr;
  auto& list = test_case.option<IntList>(option);
  return entry < std::ssize(list) ? &list[entry] : nullptr;
}

std::int64_t count_samples(const Case& test_case) {
  const std::int64_t tables = std::ssize(shapes_of(test_case));
  return tables == 0 ? 0
                     : std::max<std::int64_t>(test_case.find("offsets")->numel() - 1, 0) / tables;
}

std::int64_t first_column(const Case& test_case, std::int64_t table) {
  const std::vector<TableShape> shapes = shapes_of(test_case);
  std::int64_t column = 0;
  for (std::int64_t t = 0; t < table; ++t) column += shapes[t].width;
  return column;
}

Axis index_axis(const Case& test_case) {
  return make_axis(
      test_case, {.dims = {{"indices", 0}, {"per_sample_weights", 0}}, .numbered_by = {"offsets"}});
}

/// Removes bags [begin, end) with their indices. `starts` is from before any were removed.
void erase_bags(Case& test_case, const std::vector<std::int64_t>& starts, std::int64_t begin,
                std::int64_t end) {
  if (begin >= end) return;
  index_axis(test_case).erase(test_case, starts[begin], starts[end]);
  erase_along(test_case.find("offsets"), 0, begin, end);
}

void erase_tables(Case& test_case, std::int64_t begin, std::int64_t end) {
  const std::int64_t samples = count_samples(test_case);
  erase_bags(test_case, starts_of(test_case), begin * samples, end * samples);
  erase_along(test_case.find("grad"), 1, first_column(test_case, begin),
              first_column(test_case, end));
  for (std::int64_t t = end; t-- > begin;) {
    for (const char* list : {"weights", "state"}) {
      if (const Operand* const member = member_of(test_case, list, t))
        test_case.inputs.erase(test_case.inputs.begin() + (member - test_case.inputs.data()));
    }
    for (const char* option : {"table_rows", "table_widths"}) {
      if (entry_of(test_case, option, t) == nullptr) continue;
      auto& list = test_case.option<IntList>(option);
      list.erase(list.begin() + t);
    }
    if (test_case.op->returns_list && t < std::ssize(test_case.outputs))
      test_case.outputs.erase(test_case.outputs.begin() + t);
  }
}

/// A quantised table loses whole bytes of codes.
Axis width_axis(const Case& test_case, const std::vector<TableShape>& shapes, int table) {
  const bool is_quantized = test_case.op->parameter("bits") != nullptr;
  const AxisParts parts{.dims = {{"weights", 1}, {"state", 1}, {"grad_weights", 1}},
                        .extent_option = "table_widths",
                        .entry = table,
                        .member = table};
  const std::int64_t per_byte =
      is_quantized ? 8 / std::clamp<std::int64_t>(test_case.option<std::int64_t>("bits"), 1, 8) : 1;
  Axis axis{shapes[table].width / per_byte,
            [parts, table](Case& target, std::int64_t begin, std::int64_t end) {
              const std::int64_t column = first_column(target, table);
              erase_along(target.find("grad"), 1, column + begin, column + end);
              make_axis(target, parts).erase(target, begin, end);
            }};
  // A piece of the only table is a case too, which lets a huge one be judged.
  const bool writes_table = test_case.op->returns_list || test_case.op->overwritten > 0;
  if (shapes.size() > 1 || !writes_table || test_case.find("state")) return axis;
  axis.locate = [operands = test_case.inputs.size(),
                 has_table = test_case.find("weights") != nullptr,
                 grad = static_cast<std::size_t>(test_case.find("grad") - test_case.inputs.data())](
                    std::int64_t position) {
    std::vector<OperandPosition> places{{grad, 1, position}, {operands, 1, position}};
    if (has_table) places.push_back({0, 1, position});
    return places;
  };
  return axis;
}

Axis row_axis(const std::vector<TableShape>& shapes, int table) {
  return {shapes[table].rows, [table](Case& target, std::int64_t begin, std::int64_t end) {
            const std::vector<std::int64_t> starts = starts_of(target);
            const std::int64_t samples = count_samples(target);
            renumber(*target.find("indices"), begin, end, false, starts[table * samples],
                     starts[(table + 1) * samples]);
            make_axis(target, {.dims = {{"weights", 0}, {"state", 0}, {"grad_weights", 0}},
                               .extent_option = "table_rows",
                               .entry = table,
                               .member = table})
                .erase(target, begin, end);
          }};
}

void use_sgd(Case& test_case) {
  std::erase_if(test_case.inputs, [](const Operand& input) { return input.name == "state"; });
  test_case.option<std::string>("optimizer") = "sgd";
}

}  // namespace

std::vector<TableShape> shapes_of(const Case& test_case) {
  std::vector<TableShape> shapes;
  if (!test_case.op->parameter("weights")) {
    const auto& widths = test_case.option<IntList>("table_widths");
    for (const std::int64_t rows : test_case.option<IntList>("table_rows")) {
      const std::int64_t width = shapes.size() < widths.size() ? widths[shapes.size()] : 0;
      shapes.push_back({std::max<std::int64_t>(rows, 0), std::max<std::int64_t>(width, 0)});
    }
  }
  const std::int64_t bits =
      test_case.op->parameter("bits") ? test_case.option<std::int64_t>("bits") : 0;
  for (const Operand& input : test_case.inputs) {
    if (input.name != "weights") continue;
    const std::int64_t columns = input.sizes.size() > 1 ? input.sizes[1] : 0;
    shapes.push_back(
        {input.sizes.empty() ? 0 : input.sizes[0],
         std::max<std::int64_t>(bits > 0 ? quantized_width(columns, bits) : columns, 0)});
  }
  return shapes;
}

std::vector<std::int64_t> starts_of(const Case& test_case) {
  const Operand& offsets = *test_case.find("offsets");
  const std::int64_t indices = test_case.find("indices")->numel();
  std::vector<std::int64_t> starts(std::max<std::int64_t>(offsets.numel(), 1));
  if (!is_index(offsets.dtype)) return starts;
  const OwnedTensor values = allocate_tensor({offsets.dtype, offsets.sizes});
  fill(offsets.values, {{offsets.numel(), indices, true, true}}, values.view);
  for (std::int64_t i = 1; i < offsets.numel(); ++i)
    starts[i] =
        std::clamp(load_integer(offsets.dtype, values.view.address(i)), starts[i - 1], indices);
  return starts;
}

std::vector<IndexRange> ranges_of(const Case& test_case, std::size_t input) {
  const Operand& operand = test_case.inputs[input];
  if (operand.name == "offsets")
    return {{operand.numel(), test_case.find("indices")->numel(), true, true}};
  if (operand.name != "indices") return {};
  const std::vector<std::int64_t> starts = starts_of(test_case);
  const std::int64_t samples = count_samples(test_case);
  std::vector<IndexRange> ranges;
  for (const TableShape& table : shapes_of(test_case)) {
    const std::int64_t first = std::ssize(ranges) * samples;
    ranges.push_back({starts[first + samples] - starts[first], table.rows});
  }
  if (ranges.empty()) ranges.push_back({operand.numel(), 0});
  return ranges;
}

Axis sample_axis(const Case& test_case) {
  return {count_samples(test_case), [](Case& target, std::int64_t begin, std::int64_t end) {
            const std::vector<std::int64_t> starts = starts_of(target);
            const std::int64_t samples = count_samples(target);
            for (std::int64_t t = std::ssize(shapes_of(target)); t-- > 0;)
              erase_bags(target, starts, t * samples + begin, t * samples + end);
            erase_along(target.find("grad"), 0, begin, end);
          }};
}

std::vector<Axis> axes(const Case& test_case) {
  const std::vector<TableShape> shapes = shapes_of(test_case);
  std::vector<Axis> all{
      {std::ssize(shapes), erase_tables}, sample_axis(test_case), index_axis(test_case)};
  for (int t = 0; t < std::ssize(shapes); ++t) {
    all.push_back(width_axis(test_case, shapes, t));
    all.push_back(row_axis(shapes, t));
  }
  return all;
}

std::vector<Edit> simplifications(const Case& test_case) {
  if (!test_case.op->parameter("optimizer")) return {};
  return {use_sgd, [](Case& target) { target.option<double>("lr") = 1; }};
}

}  // namespace assay::ops::table_bags
