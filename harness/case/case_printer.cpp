#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "harness/case/case_text.hpp"
#include "harness/case/in_place.hpp"
#include "harness/case/traverse.hpp"
#include "harness/op/op.hpp"

namespace assay {
namespace {

/// Shorter runs of equal entries read better written out.
constexpr std::size_t kShortestRun = 4;

std::string format_list(const std::vector<std::string>& entries) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < entries.size();) {
    std::size_t run = 1;
    while (i + run < entries.size() && entries[i + run] == entries[i]) ++run;
    if (run < kShortestRun) run = 1;
    parts.push_back(run == 1 ? entries[i] : fmt::format("{}*{}", entries[i], run));
    i += run;
  }
  return fmt::format("[{}]", fmt::join(parts, ","));
}

std::string format_values(const Operand& operand) {
  const Values& values = operand.values;
  std::string text;
  if (values.literals && !values.literals->empty()) {
    std::vector<std::string> entries;
    for (std::size_t at = 0; at < values.literals->size(); at += size_of(operand.dtype)) {
      entries.push_back(format_element(operand.dtype, &(*values.literals)[at]));
    }
    text += ":" + format_list(entries);
  }
  if (values.file) text += fmt::format(":file({},{})", values.file->path, values.file->key);
  for (const PatternStep& step : values.steps) {
    text += ":" + step.name;
    if (!step.arguments.empty()) text += fmt::format("({})", fmt::join(step.arguments, ","));
  }
  return values.derived ? text + ":forward" : text;
}

std::string format_operand(const Operand& operand) {
  if (!operand.lies_on.empty()) return fmt::format(" {}=@{}", operand.name, operand.lies_on);
  std::string text =
      fmt::format(" {}={}{}", operand.name, name_of(operand.dtype), to_string(operand.sizes));
  if (operand.signed_strides() != contiguous_strides(operand.sizes))
    text += "s" + to_string(operand.signed_strides());
  if (operand.byte_offset != 0) text += fmt::format("+{}", operand.byte_offset);
  return text + format_values(operand);
}

}  // namespace

std::string format_element(DType dtype, const void* address) {
  if (!is_float(dtype)) return std::to_string(load_integer(dtype, address));
  const double value = load_real(dtype, address);
  if (std::isnan(value)) return "nan";
  if (dtype == DType::F64) return fmt::format("{}", value);
  const std::int64_t size = size_of(dtype);
  // Whole numbers stay whole: 256, and not the 2.6e2 that would also read back as that bf16.
  const bool whole = std::abs(value) < 1e6 && value == std::trunc(value);
  if (dtype == DType::F32 && !whole) {
    std::string text = fmt::format("{}", static_cast<float>(value));
    if (static_cast<float>(std::strtod(text.c_str(), nullptr)) == value) return text;
  }
  for (int digits = whole ? 6 : 1;; ++digits) {
    std::string text = fmt::format("{:.{}g}", value, digits);
    std::vector<std::byte> reread(size);
    store_real(dtype, reread.data(), std::strtod(text.c_str(), nullptr));
    if (load_bits(size, reread.data()) == load_bits(size, address)) return text;
  }
}

std::string format_option(const OptionValue& value) {
  if (const auto* list = std::get_if<IntList>(&value)) {
    std::vector<std::string> entries;
    for (const std::int64_t entry : *list) entries.push_back(std::to_string(entry));
    return format_list(entries);
  }
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{}", *real);
  return std::get<std::string>(value);
}

std::string to_string(const Case& test_case) {
  std::string text;
  for (const Case& earlier : test_case.earlier) text += to_string(earlier) + " ; ";
  text += test_case.op->name;
  for (const Parameter& parameter : test_case.op->parameters) {
    for (const Operand& input : test_case.inputs) {
      if (input.name == parameter.name) text += format_operand(input);
    }
    if (!parameter.is_tensor() &&
        test_case.option_value(parameter.name) != parameter.default_value) {
      text += fmt::format(" {}={}", parameter.name,
                          format_option(test_case.option_value(parameter.name)));
    }
  }
  // Members of a list are identified by their order, so print all of them or none.
  const bool print_all =
      test_case.expect_error ||
      (test_case.op->returns_list && !std::ranges::all_of(test_case.outputs, has_default_layout));
  for (std::size_t i = test_case.inputs.size(); i < test_case.operand_count(); ++i) {
    const Operand& output = test_case.operand(i);
    if (is_working_copy(test_case, i)) continue;
    if (print_all || !has_default_layout(output)) text += format_operand(output);
  }
  if (test_case.calls != Calls::Single)
    text += fmt::format(" calls={}", kCallsNames.at(static_cast<std::size_t>(test_case.calls)));
  return test_case.expect_error ? text + " expect=error" : text;
}

}  // namespace assay
