#include "harness/case/case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "harness/ops/op_definition.hpp"

namespace assay {

std::int64_t Operand::span() const {
  if (numel() == 0) return 0;
  std::int64_t last = 0;
  for (int d = 0; d < sizes.size(); ++d) last += (sizes[d] - 1) * strides[d];
  return last + 1;
}

const Operand* Case::find(std::string_view name) const {
  const auto found = std::ranges::find(inputs, name, &Operand::name);
  return found == inputs.end() ? nullptr : &*found;
}

Operand* Case::find(std::string_view name) {
  return const_cast<Operand*>(std::as_const(*this).find(name));
}

const OptionValue& Case::option_value(std::string_view name) const {
  const auto found = std::ranges::find(options, name, &Option::name);
  if (found == options.end()) throw std::logic_error(fmt::format("no option {}", name));
  return found->value;
}

OptionValue& Case::option_value(std::string_view name) {
  return const_cast<OptionValue&>(std::as_const(*this).option_value(name));
}

Case empty_case(const OpDefinition& op) {
  Case spec{.op = &op};
  for (const Parameter& parameter : op.parameters) {
    if (parameter.is_tensor()) continue;
    const OptionValue blank =
        parameter.kind == ParameterKind::IntList ? OptionValue(IntList{}) : std::int64_t{0};
    spec.options.push_back({parameter.name, parameter.default_value.value_or(blank)});
  }
  return spec;
}

Operand dense_operand(std::string_view name, const TensorType& type, Values values) {
  return {name, type.dtype, type.sizes, contiguous_strides(type.sizes), 0, std::move(values)};
}

std::int64_t count_elements(const Case& spec) {
  std::int64_t elements = 0;
  for (std::size_t i = 0; i < spec.operand_count(); ++i) elements += spec.operand(i).numel();
  return elements;
}

bool has_default_layout(const Operand& operand) {
  return operand.byte_offset == 0 && operand.strides == contiguous_strides(operand.sizes);
}

std::vector<int> dims_by_stride(const Operand& operand) {
  std::vector<int> dims;
  for (int d = operand.sizes.size() - 1; d >= 0; --d) {
    if (operand.sizes[d] > 1) dims.push_back(d);
  }
  std::ranges::stable_sort(dims, {}, [&](int d) { return operand.strides[d]; });
  return dims;
}

bool may_overlap(const Operand& operand) {
  if (operand.numel() == 0) return false;
  std::int64_t covered = 1;
  for (const int d : dims_by_stride(operand)) {
    if (operand.strides[d] < covered) return true;
    covered += (operand.sizes[d] - 1) * operand.strides[d];
  }
  return false;
}

Operand& add_input(Case& spec, Operand operand) {
  const Parameter* parameter = spec.op->parameter(operand.name);
  const auto later = std::ranges::find_if(spec.inputs, [&](const Operand& other) {
    return spec.op->parameter(other.name) > parameter;
  });
  return *spec.inputs.insert(later, std::move(operand));
}

std::vector<Operand> default_outputs(const Case& spec) {
  const Call call = describe(spec);
  std::vector<Operand> outputs;
  std::visit(
      [&](const auto& op) {
        for (const TensorType& type : output_types(op)) {
          const std::size_t name = spec.op->returns_list ? 0 : outputs.size();
          outputs.push_back(dense_operand(spec.op->outputs[name], type));
        }
      },
      bind(call));
  return outputs;
}

bool holds_indices(const Case& spec, std::size_t input) {
  return spec.op->index_ranges && !spec.op->index_ranges(spec, input).empty();
}

std::string operand_label(const Case& spec, std::size_t operand) {
  const std::string_view name = spec.operand(operand).name;
  const bool in_list = operand < spec.inputs.size()
                           ? spec.op->parameter(name)->kind == ParameterKind::TensorList
                           : spec.op->returns_list;
  if (!in_list) return std::string(name);
  std::size_t first = operand;
  while (first > 0 && spec.operand(first - 1).name == name) --first;
  return fmt::format("{}[{}]", name, operand - first);
}

}  // namespace assay
