#include "harness/op/schema.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace assay {

const Parameter* Schema::parameter(std::string_view parameter_name) const {
  const auto found = std::ranges::find(parameters, parameter_name, &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

std::string python_text(const OptionValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  if (const auto* list = std::get_if<IntList>(&value)) return fmt::format("{}", *list);
  if (const auto* real = std::get_if<double>(&value)) {
    const std::string text = fmt::format("{}", *real);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  return fmt::format("\"{}\"", std::get<std::string>(value));
}

std::string schema_text(const Schema& schema) {
  static constexpr std::array kTypes{"Tensor", "Tensor?", "Tensor[]", "bool",
                                     "int",    "int[]",   "str",      "float"};
  std::vector<std::string> parameters;
  for (const Parameter& parameter : schema.parameters) {
    parameters.push_back(
        fmt::format("{}{} {}{}", kTypes.at(static_cast<std::size_t>(parameter.kind)),
                    parameter.access == Access::Read ? "" : "!", parameter.name,
                    parameter.default_value ? "=" + python_text(*parameter.default_value) : ""));
  }
  const auto returned = std::span(schema.outputs).first(schema.outputs.size() - schema.overwritten);
  if (returned.empty())
    return fmt::format("{}({}) -> ()", schema.name, fmt::join(parameters, ", "));
  return fmt::format("{}({}) -> (Tensor{} {})", schema.name, fmt::join(parameters, ", "),
                     schema.returns_list ? "[]" : "", fmt::join(returned, ", Tensor "));
}

}  // namespace assay
