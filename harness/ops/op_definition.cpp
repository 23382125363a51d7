#include "harness/ops/op_definition.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "harness/ops/families.hpp"
#include "harness/suggestions.hpp"
#include "harness/usage_error.hpp"

namespace assay {
namespace {

bool is_forward(const OpDefinition& op) { return !op.name.ends_with("_backward"); }

}  // namespace

std::string python_text(const OptionValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  if (const auto* list = std::get_if<IntList>(&value)) return fmt::format("{}", *list);
  return fmt::format("\"{}\"", std::get<std::string>(value));
}

const Parameter* OpDefinition::parameter(std::string_view parameter_name) const {
  const auto found = std::ranges::find(parameters, parameter_name, &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

const std::vector<OpDefinition>& all_ops() {
  static const std::vector<OpDefinition> ops = [] {
    std::vector<OpDefinition> all;
    for (const auto family : {embedding_bag_ops, reduce_ops, broadcasted_reduce_ops, softmax_ops,
                              batch_index_select_ops, group_index_select_ops}) {
      std::ranges::move(family(), std::back_inserter(all));
    }
    std::ranges::stable_partition(all, is_forward);
    return all;
  }();
  return ops;
}

const OpDefinition& find_op(std::string_view name) {
  const auto found = std::ranges::find(all_ops(), name, &OpDefinition::name);
  if (found != all_ops().end()) return *found;
  std::vector<std::string> names;
  for (const OpDefinition& op : all_ops()) names.push_back(op.name);
  throw UsageError(unknown_name_message("op", name, names));
}

const OpDefinition* forward_of(const OpDefinition& op) {
  if (is_forward(op)) return nullptr;
  const OpDefinition* longest = nullptr;
  for (const OpDefinition& other : all_ops()) {
    if (!is_forward(other) || !op.name.starts_with(other.name)) continue;
    if (longest == nullptr || other.name.size() > longest->name.size()) longest = &other;
  }
  return longest;
}

std::string schema_text(const OpDefinition& op) {
  static constexpr std::array kTypes{"Tensor", "Tensor?", "Tensor[]", "bool",
                                     "int",    "int[]",   "str"};
  std::vector<std::string> parameters;
  for (const Parameter& parameter : op.parameters) {
    parameters.push_back(
        fmt::format("{} {}{}", kTypes.at(static_cast<std::size_t>(parameter.kind)), parameter.name,
                    parameter.default_value ? "=" + python_text(*parameter.default_value) : ""));
  }
  return fmt::format("{}({}) -> (Tensor{} {})", op.name, fmt::join(parameters, ", "),
                     op.returns_list ? "[]" : "", fmt::join(op.outputs, ", Tensor "));
}

}  // namespace assay
