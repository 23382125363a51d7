#include "harness/known/traits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/case/traverse.hpp"
#include "harness/op/problem.hpp"

namespace assay {
namespace {

void raise_to(Traits& traits, const std::string& name, std::int64_t value) {
  std::int64_t& trait = traits.try_emplace(name, value).first->second;
  trait = std::max(trait, value);
}

/// For a list, each trait is the largest over its members.
void add_operand_traits(const Operand& operand, Traits& traits) {
  const auto add = [&](std::string_view trait, std::int64_t value) {
    raise_to(traits, fmt::format("{}.{}", operand.name, trait), value);
  };
  raise_to(traits, std::string(operand.name), 1);
  add("rank", operand.sizes.size());
  add("numel", operand.numel());
  add("bytes_per_element", size_of(operand.dtype));
  add("strided", operand.view().is_contiguous() ? 0 : 1);
  add("odd_strides", operand.strides == contiguous_strides(operand.sizes) ? 0 : 1);
  add("misaligned", operand.byte_offset != 0 ? 1 : 0);
}

bool has_nonfinite(const TensorView& view) {
  bool found = false;
  if (!is_float(view.dtype)) return false;
  for_each_element(view, [&](const void* element) {
    found = found || !std::isfinite(load_real(view.dtype, element));
  });
  return found;
}

/// The argument that makes a call invalid, or nothing.
std::string invalid_argument(const Call& call) {
  const auto error = find_invalid(call);
  return error ? std::string(error->argument()) : "";
}

}  // namespace

Traits layout_traits_of(const Case& test_case) {
  Traits traits;
  if (as_problem(*test_case.op) != nullptr)
    traits[kOwnSizesTrait] = has_own_sizes(test_case) ? 1 : 0;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i)
    add_operand_traits(test_case.operand(i), traits);
  for (const Option& option : test_case.options) {
    const std::string name(option.name);
    if (const auto* flag = std::get_if<bool>(&option.value)) traits[name] = *flag ? 1 : 0;
    if (const auto* number = std::get_if<std::int64_t>(&option.value)) traits[name] = *number;
    if (const auto* word = std::get_if<std::string>(&option.value)) traits[name + "." + *word] = 1;
    if (const auto* list = std::get_if<IntList>(&option.value)) {
      traits[name + ".count"] = std::ssize(*list);
      if (list->empty()) continue;
      traits[name + ".min"] = std::ranges::min(*list);
      traits[name + ".max"] = std::ranges::max(*list);
    }
  }
  return traits;
}

Traits traits_of(const Call& call) {
  const Case& test_case = *call.test_case;
  Traits traits = layout_traits_of(test_case);
  traits["nonfinite"] = std::ranges::any_of(call.inputs, has_nonfinite) ? 1 : 0;
  traits["invalid"] = test_case.expect_error ? 1 : 0;
  if (test_case.expect_error) traits["invalid." + invalid_argument(call)] = 1;
  test_case.op->add_traits(call, traits);
  return traits;
}

std::vector<std::string> trait_names(const Op& op) {
  std::vector<std::string> names = op.trait_names();
  names.insert(names.end(), {"nonfinite", "invalid"});
  if (as_problem(op) != nullptr) names.emplace_back(kOwnSizesTrait);
  const auto add_each = [&](std::string_view name, std::initializer_list<const char*> suffixes) {
    for (const char* suffix : suffixes) names.push_back(fmt::format("{}{}", name, suffix));
  };
  const auto add_tensor = [&](std::string_view name) {
    add_each(name, {"", ".rank", ".numel", ".bytes_per_element", ".strided", ".odd_strides",
                    ".misaligned"});
  };
  for (const Parameter& parameter : op.parameters) {
    names.push_back(fmt::format("invalid.{}", parameter.name));
    if (parameter.is_tensor()) {
      add_tensor(parameter.name);
    } else if (parameter.kind == ParameterKind::IntList) {
      add_each(parameter.name, {".count", ".min", ".max"});
    } else if (parameter.kind == ParameterKind::String) {
      for (const std::string_view choice : parameter.choices) {
        names.push_back(fmt::format("{}.{}", parameter.name, choice));
      }
    } else if (parameter.kind != ParameterKind::Float) {
      names.emplace_back(parameter.name);
    }
  }
  for (const std::string_view output : op.outputs) add_tensor(output);
  return names;
}

}  // namespace assay
