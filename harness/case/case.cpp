#include "harness/case/case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "harness/case/in_place.hpp"
#include "harness/op/op.hpp"

namespace assay {

namespace {

OptionValue blank_value(ParameterKind kind) {
  switch (kind) {
    case ParameterKind::Bool: return false;
    case ParameterKind::IntList: return IntList{};
    case ParameterKind::String: return std::string();
    case ParameterKind::Float: return 0.0;
    default: return std::int64_t{0};
  }
}

}  // namespace

std::int64_t Operand::span() const {
  if (numel() == 0) return 0;
  std::int64_t last = 0;
  for (int d = 0; d < sizes.size(); ++d) last += (sizes[d] - 1) * strides[d];
  return last + 1;
}

Dims Operand::signed_strides() const {
  Dims result = strides;
  for (int d = 0; d < result.size(); ++d) result[d] *= is_reversed(d) ? -1 : 1;
  return result;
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

DType Case::dtype() const {
  if (inputs.empty()) return DType::F32;
  return op->dtype_input.empty() ? inputs.front().dtype : find(op->dtype_input)->dtype;
}

Case empty_case(const Op& op) {
  Case test_case{.op = &op};
  for (const Parameter& parameter : op.parameters) {
    if (parameter.is_tensor()) continue;
    test_case.options.push_back(
        {parameter.name, parameter.default_value.value_or(blank_value(parameter.kind))});
  }
  return test_case;
}

Operand dense_operand(std::string_view name, const TensorType& type, Values values) {
  return {name, type.dtype, type.sizes, contiguous_strides(type.sizes), 0, std::move(values)};
}

Operand small_whole_numbers(const TensorType& type) {
  return dense_operand({}, type, {.steps = {{"ints", {1, -3, 3}}}});
}

std::string to_string(const TensorType& type) {
  return fmt::format("{}{}", name_of(type.dtype), to_string(type.sizes));
}

std::int64_t count_elements(const Case& test_case) {
  std::int64_t elements = 0;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i)
    elements += test_case.operand(i).numel();
  return elements;
}

bool has_default_layout(const Operand& operand) {
  return operand.byte_offset == 0 && operand.reversed == 0 && operand.lies_on.empty() &&
         operand.strides == contiguous_strides(operand.sizes);
}

bool has_claimed_layout(const Case& test_case) {
  const auto is_claimed = [](const Operand& operand) {
    return operand.reversed != 0 || !operand.lies_on.empty();
  };
  return std::ranges::any_of(test_case.inputs, is_claimed) ||
         std::ranges::any_of(test_case.outputs, is_claimed);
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

Operand& add_input(Case& test_case, Operand operand) {
  const Parameter* parameter = test_case.op->parameter(operand.name);
  const auto later = std::ranges::find_if(test_case.inputs, [&](const Operand& other) {
    return test_case.op->parameter(other.name) > parameter;
  });
  return *test_case.inputs.insert(later, std::move(operand));
}

std::vector<Operand> default_outputs(const Case& test_case) {
  const Call call = describe(test_case);
  std::vector<Operand> outputs;
  for (const TensorType& type : test_case.op->output_types(call)) {
    if (test_case.op->is_overwritten(outputs.size())) break;
    const std::size_t name = test_case.op->returns_list ? 0 : outputs.size();
    outputs.push_back(dense_operand(test_case.op->outputs[name], type));
  }
  copy_overwritten_layouts(test_case, outputs);
  return outputs;
}

bool holds_indices(const Case& test_case, std::size_t input) {
  return !test_case.op->index_ranges(test_case, input).empty();
}

std::string operand_label(const Case& test_case, std::size_t operand) {
  const std::string_view name = test_case.operand(operand).name;
  const bool in_list = operand < test_case.inputs.size() || is_working_copy(test_case, operand)
                           ? test_case.op->parameter(name)->kind == ParameterKind::TensorList
                           : test_case.op->returns_list;
  if (!in_list) return std::string(name);
  std::size_t first = operand;
  while (first > 0 && test_case.operand(first - 1).name == name) --first;
  return fmt::format("{}[{}]", name, operand - first);
}

}  // namespace assay
