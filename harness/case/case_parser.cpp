#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "harness/case/case_text.hpp"
#include "harness/case/operand_parser.hpp"
#include "harness/case/scanner.hpp"
#include "harness/files.hpp"
#include "harness/ops/op_definition.hpp"
#include "harness/suggestions.hpp"

namespace assay {
namespace {

constexpr std::size_t kMaxOperands = 8192;

OptionValue parse_option(Scanner& in, ParameterKind kind) {
  if (kind == ParameterKind::Int) return in.number<std::int64_t>();
  if (kind == ParameterKind::IntList) return in.list<std::int64_t>();
  const std::string_view word = in.word();
  if (kind == ParameterKind::String) return std::string(word);
  if (word == "true" || word == "True") return true;
  if (word == "false" || word == "False") return false;
  in.fail("expected true or false");
}

[[noreturn]] void fail_unknown_argument(const OpDefinition& op, std::string_view name) {
  std::vector<std::string> names(op.outputs.begin(), op.outputs.end());
  for (const Parameter& parameter : op.parameters) names.emplace_back(parameter.name);
  throw UsageError(unknown_name_message("argument of " + op.name, name, names));
}

void parse_argument(Scanner& in, Case& spec, std::set<std::string_view>& seen) {
  const OpDefinition& op = *spec.op;
  const std::string_view name = in.word();
  const Parameter* const parameter = op.parameter(name);
  const auto output = std::ranges::find(op.outputs, name);
  if (!parameter && output == op.outputs.end() && name != "expect") fail_unknown_argument(op, name);
  const bool is_list = parameter ? parameter->kind == ParameterKind::TensorList : op.returns_list;
  if (!seen.insert(name).second && !is_list) in.fail(fmt::format("{} is given twice", name));
  in.expect('=');

  if (name == "expect") {
    if (in.word() != "error") in.fail("the only expectation is expect=error");
    spec.expect_error = true;
  } else if (parameter && !parameter->is_tensor()) {
    spec.option_value(name) = parse_option(in, parameter->kind);
  } else {
    if (spec.operand_count() == kMaxOperands) in.fail("more than the limit of 8192 tensors");
    Operand operand{.name = parameter ? parameter->name : *output};
    parse_layout(in, operand);
    if (parameter) {
      parse_values(in, operand);
      add_input(spec, std::move(operand));
    } else {
      spec.outputs.push_back(std::move(operand));
    }
  }
}

void check_required(const Case& spec, const std::set<std::string_view>& seen) {
  for (const Parameter& parameter : spec.op->parameters) {
    const bool optional = parameter.default_value || parameter.kind == ParameterKind::TensorList ||
                          parameter.kind == ParameterKind::OptionalTensor;
    if (!optional && !seen.contains(parameter.name)) {
      throw UsageError(fmt::format("{} is missing from {}", parameter.name, schema_text(*spec.op)));
    }
  }
}

void check_values(const Case& spec) {
  const OpDefinition& op = *spec.op;
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    const Operand& input = spec.inputs[i];
    if (input.values.forward && (input.name != op.saved_input || may_overlap(input))) {
      throw UsageError(
          fmt::format("{} cannot take 'forward': that is for a saved result that does "
                      "not overlap itself",
                      input.name));
    }
    for (const Step& step : input.values.steps) {
      if (needs_index_ranges(step) && !holds_indices(spec, i)) {
        throw UsageError(
            fmt::format("'{}' is for indices and offsets, and not for {}", step.name, input.name));
      }
    }
  }
  for (const Operand& output : spec.outputs) {
    if (may_overlap(output)) {
      throw UsageError(fmt::format("the strides of {} make it overlap itself", output.name));
    }
  }
}

/// Puts the outputs in order, and adds those that the text leaves out.
void complete_outputs(Case& spec) {
  const OpDefinition& op = *spec.op;
  if (op.returns_list ? !spec.outputs.empty() : spec.outputs.size() == op.outputs.size()) {
    std::ranges::stable_sort(spec.outputs, {}, [&](const Operand& output) {
      return std::ranges::find(op.outputs, output.name);
    });
    return;
  }
  if (spec.expect_error && op.returns_list) return;
  std::vector<Operand> outputs = default_outputs(spec);
  for (Operand& given : spec.outputs) {
    *std::ranges::find(outputs, given.name, &Operand::name) = std::move(given);
  }
  spec.outputs = std::move(outputs);
}

/// Our name for a dtype as PyTorch and NumPy spell it.
std::optional<std::string> translate_dtype(std::string_view name) {
  static const std::map<std::string_view, std::string> ours{
      {"half", "f16"},    {"float16", "f16"}, {"bfloat16", "bf16"}, {"float", "f32"},
      {"float32", "f32"}, {"double", "f64"},  {"float64", "f64"},   {"uint8", "u8"},
      {"int8", "i8"},     {"int16", "i16"},   {"int32", "i32"},     {"int64", "i64"},
      {"long", "i64"}};
  const auto found = ours.find(name.substr(name.rfind('.') + 1));
  return found == ours.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

DType find_dtype(std::string_view name) {
  if (const auto dtype = parse_dtype(name)) return *dtype;
  std::vector<std::string> names;
  for (const DType dtype : kAllDTypes) names.emplace_back(name_of(dtype));
  throw UsageError(unknown_name_message("dtype", name, names, translate_dtype(name)));
}

Case parse_case(std::string_view text) {
  Scanner in(text);
  in.skip_spaces();
  Case spec = empty_case(find_op(in.word()));
  std::set<std::string_view> seen;
  while (in.skip_spaces() && !in.at_end()) parse_argument(in, spec, seen);
  if (!in.at_end()) in.fail("expected a space");
  check_required(spec, seen);
  try {
    complete_outputs(spec);
    if (!spec.expect_error) {
      const Call call = describe(spec);
      std::visit([](const auto& op) { validate(op); }, bind(call));
    }
  } catch (const InvalidArgument& error) {
    throw UsageError(
        fmt::format("{}. To test that kernels reject this, give every output and add expect=error.",
                    error.what()));
  }
  check_values(spec);
  return spec;
}

std::vector<Case> read_case_file(const std::string& path) {
  std::istringstream lines(read_text_file(path));
  std::vector<Case> cases;
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    const std::size_t start = line.find_first_not_of(" \t\r");
    if (start == std::string::npos || line[start] == '#') continue;
    try {
      cases.push_back(parse_case(line));
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}:{}: {}", path, number, error.what()));
    }
  }
  return cases;
}

}  // namespace assay
