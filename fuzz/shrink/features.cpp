#include "fuzz/shrink/features.hpp"

#include <fmt/format.h>

#include <cmath>

#include "assay/elements.hpp"
#include "harness/case/case_text.hpp"
#include "harness/edit/layout.hpp"

namespace assay::fuzz {
namespace {

void add_layout_features(const Case& test_case, std::size_t i, std::vector<Feature>& features) {
  const Operand& operand = test_case.operand(i);
  const std::string label = operand_label(test_case, i);
  if (!operand.lies_on.empty()) {
    features.push_back({fmt::format("only when {} lies on {}", label, operand.lies_on),
                        [i](Case& target) { target.operand(i).lies_on = {}; }, "in place"});
    return;
  }
  if (operand.reversed != 0) {
    features.push_back({fmt::format("only when {} has a negative stride", label),
                        [i](Case& target) { target.operand(i).reversed = 0; }, "reversed"});
  }
  if (operand.byte_offset != 0) {
    features.push_back({fmt::format("only when {} is misaligned", label),
                        [i](Case& target) { target.operand(i).byte_offset = 0; },
                        "misaligned",
                        {fmt::format("{}.misaligned", operand.name)}});
  }
  if (operand.strides == contiguous_strides(operand.sizes)) return;
  const char* const what = operand.span() > std::int64_t{1} << 31 ? "spans more than 2^31 elements"
                           : operand.view().is_contiguous()
                               ? "has an odd stride in a dim that needs none"
                           : may_overlap(operand) ? "is broadcast or overlaps itself"
                                                  : "is not contiguous";
  features.push_back({fmt::format("only when {} {}", label, what),
                      [i](Case& target) {
                        target.operand(i).strides = contiguous_strides(target.operand(i).sizes);
                      },
                      fmt::format("{} strided", operand.name),
                      {fmt::format("{}.odd_strides", operand.name)}});
}

NeededTrait trait_of_option(const Case& test_case, const Parameter& parameter) {
  const std::string name(parameter.name);
  const auto& usual = parameter.default_value.value();
  if (const auto* word = std::get_if<std::string>(&test_case.option_value(name)))
    return {name + "." + *word};
  if (const auto* number = std::get_if<std::int64_t>(&usual))
    return {name, NeededTrait::Kind::Option, *number};
  const auto* flag = std::get_if<bool>(&usual);
  if (flag == nullptr) return {};
  return *flag ? NeededTrait{name, NeededTrait::Kind::Option, 1} : NeededTrait{name};
}

NeededTrait trait_of_index_dtype(const Case& test_case) {
  for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
    if (!holds_indices(test_case, i) || test_case.inputs[i].dtype != DType::I32) continue;
    return {fmt::format("{}.bytes_per_element", test_case.inputs[i].name),
            NeededTrait::Kind::Option, size_of(DType::I64)};
  }
  return {};
}

/// Applies `change` to each input that holds indices, or to each that does not.
Edit for_inputs(bool indices, std::function<void(Operand&)> change) {
  return [indices, change = std::move(change)](Case& target) {
    for (std::size_t i = 0; i < target.inputs.size(); ++i) {
      if (target.op->parameter(target.inputs[i].name)->has_fixed_dtype) continue;
      if (holds_indices(target, i) == indices) change(target.inputs[i]);
    }
  };
}

void replace_nonfinite(Operand& operand) {
  for (PatternStep& step : operand.values.steps) {
    for (double& argument : step.arguments) argument = std::isfinite(argument) ? argument : 1;
  }
  for (std::int64_t i = 0; operand.values.literals && i < operand.numel(); ++i) {
    void* const element = &(*operand.values.literals)[i * size_of(operand.dtype)];
    if (!std::isfinite(load_real(operand.dtype, element))) store_real(operand.dtype, element, 1);
  }
}

}  // namespace

std::vector<Feature> removable_features(const Case& test_case) {
  std::vector<Feature> features;
  for (const Parameter& parameter : test_case.op->parameters) {
    const std::string_view name = parameter.name;
    if (parameter.kind == ParameterKind::OptionalTensor && test_case.find(name)) {
      features.push_back({fmt::format("only with {}", name),
                          [name](Case& target) {
                            std::erase_if(target.inputs,
                                          [&](const Operand& o) { return o.name == name; });
                          },
                          std::string(name),
                          {std::string(name)}});
    } else if (parameter.default_value && test_case.option_value(name) != parameter.default_value) {
      features.push_back(
          {fmt::format("only with {}={}", name, format_option(test_case.option_value(name))),
           [&parameter](Case& target) {
             target.option_value(parameter.name) = *parameter.default_value;
           },
           parameter.kind == ParameterKind::IntList ? "" : std::string(name),
           trait_of_option(test_case, parameter)});
    }
  }
  if (test_case.calls != Calls::Single) {
    features.push_back({test_case.calls == Calls::Nested
                            ? "only when it is called inside a parallel region"
                            : "only when two calls overlap",
                        [](Case& target) { target.calls = Calls::Single; }, "concurrent"});
  }
  features.push_back({"only with i32 indices",
                      for_inputs(true,
                                 [](Operand& operand) {
                                   if (operand.dtype == DType::I32) convert(operand, DType::I64);
                                 }),
                      "i32", trait_of_index_dtype(test_case)});
  for (std::size_t i = 0; i < test_case.operand_count(); ++i)
    add_layout_features(test_case, i, features);
  return features;
}

std::vector<Edit> feature_removals(const Case& test_case) {
  std::vector<Edit> edits;
  for (Feature& feature : removable_features(test_case)) edits.push_back(std::move(feature.remove));
  return edits;
}

std::vector<Feature> data_features(const Case& test_case) {
  const DType other = test_case.dtype() == DType::F32 ? DType::F64 : DType::F32;
  return {{fmt::format("in {}, and not in {}", name_of(test_case.dtype()), name_of(other)),
           for_inputs(false, [other](Operand& operand) { convert(operand, other); })},
          {"only with a NaN or an infinity in the input",
           for_inputs(false, replace_nonfinite),
           "nonfinite",
           {"nonfinite"}}};
}

}  // namespace assay::fuzz
