#include "harness/edit/axis.hpp"

#include <optional>

#include "assay/elements.hpp"
#include "harness/case/pattern_steps.hpp"
#include "harness/edit/layout.hpp"
#include "harness/op/op.hpp"

namespace assay {
namespace {

std::optional<std::size_t> find_operand(const Case& test_case, std::string_view name, int member) {
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    if (test_case.operand(i).name == name && member-- == 0) return i;
  }
  return std::nullopt;
}

std::int64_t* stated_extent(Case& test_case, const AxisParts& parts) {
  if (parts.extent_option.empty() || !test_case.op->parameter(parts.extent_option)) return nullptr;
  OptionValue& value = test_case.option_value(parts.extent_option);
  auto* const list = std::get_if<IntList>(&value);
  if (list == nullptr) return &std::get<std::int64_t>(value);
  return parts.entry < std::ssize(*list) ? &(*list)[parts.entry] : nullptr;
}

}  // namespace

std::int64_t renumber(std::int64_t value, std::int64_t begin, std::int64_t end, bool is_offset) {
  if (value >= end) return value - (end - begin);
  if (value < begin) return value;
  return is_offset ? begin : std::max<std::int64_t>(begin - 1, 0);
}

void renumber(Operand& operand, std::int64_t begin, std::int64_t end, bool are_offsets,
              std::int64_t first, std::int64_t last) {
  if (is_float(operand.dtype)) return;
  for (PatternStep& step : operand.values.steps) {
    if (step.name != "put" && step.name != "sprinkle") continue;
    double& value = step.arguments.back();
    value = static_cast<double>(renumber(to_number<std::int64_t>(value), begin, end, are_offsets));
  }
  for (std::int64_t i = first; operand.values.literals && i < std::min(last, operand.numel());
       ++i) {
    void* const element = &(*operand.values.literals)[i * size_of(operand.dtype)];
    store_integer(operand.dtype, element,
                  renumber(load_integer(operand.dtype, element), begin, end, are_offsets));
  }
}

Axis make_axis(const Case& test_case, const AxisParts& parts) {
  std::vector<OperandPosition> places;
  for (const auto& [name, dim] : parts.dims) {
    const auto operand = find_operand(test_case, name, parts.member);
    if (operand && dim < test_case.operand(*operand).sizes.size())
      places.push_back({*operand, dim});
  }
  Axis axis{.extent =
                places.empty() ? 0 : test_case.operand(places[0].operand).sizes[places[0].dim]};
  if (places.empty() && !parts.extent_option.empty()) {
    Case copy = test_case;
    if (const std::int64_t* stated = stated_extent(copy, parts)) axis.extent = *stated;
  }

  axis.erase = [places, parts](Case& target, std::int64_t begin, std::int64_t end) {
    for (const OperandPosition& place : places)
      erase(target.operand(place.operand), place.dim, begin, end);
    if (std::int64_t* stated = stated_extent(target, parts)) *stated -= end - begin;
    for (const std::string_view name : parts.numbered_by) {
      const auto input = find_operand(target, name, parts.member);
      if (!input) continue;
      const bool are_offsets = target.op->index_ranges(target, *input).front().are_offsets;
      renumber(target.inputs[*input], begin, end, are_offsets, 0, target.inputs[*input].numel());
    }
  };
  if (parts.independent) {
    axis.locate = [places](std::int64_t position) {
      std::vector<OperandPosition> located = places;
      for (OperandPosition& place : located) place.position = position;
      return located;
    };
  }
  return axis;
}

}  // namespace assay
