#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <tuple>
#include <utility>

#include "harness/case/case_file.hpp"
#include "harness/case/case_text.hpp"
#include "harness/case/in_place.hpp"
#include "harness/case/operand_parser.hpp"
#include "harness/case/scanner.hpp"
#include "harness/op/op_set.hpp"
#include "system/files.hpp"
#include "system/suggestions.hpp"

namespace assay {
namespace {

constexpr std::size_t kMaxOperands = 8192;

OptionValue parse_option(Scanner& in, ParameterKind kind) {
  if (kind == ParameterKind::Int) return in.number<std::int64_t>();
  if (kind == ParameterKind::Float) return in.number<double>();
  if (kind == ParameterKind::IntList) return in.list<std::int64_t>();
  const std::string_view word = in.word();
  if (kind == ParameterKind::String) return std::string(word);
  if (word == "true" || word == "True") return true;
  if (word == "false" || word == "False") return false;
  in.fail("expected true or false");
}

[[noreturn]] void fail_unknown_argument(const Op& op, std::string_view name) {
  std::vector<std::string> names(op.outputs.begin(), op.outputs.end());
  for (const Parameter& parameter : op.parameters) names.emplace_back(parameter.name);
  throw UsageError(unknown_name_message("argument of " + op.name, name, names));
}

Calls parse_calls(Scanner& in) {
  const auto* const found = std::ranges::find(kCallsNames, in.word());
  if (found == kCallsNames.end()) in.fail("expected calls=threads or calls=nested");
  return static_cast<Calls>(found - kCallsNames.begin());
}

/// Reads what follows `OUTPUT=@`.
Operand parse_output_on_input(Scanner& in, const Case& test_case, std::string_view name) {
  const Operand* const input = test_case.find(in.word());
  if (input == nullptr) in.fail("after '@' comes the name of an earlier input");
  const auto shares_it = [&](const Operand& other) { return other.lies_on == input->name; };
  if (std::ranges::any_of(test_case.outputs, shares_it)) in.fail("two outputs lie on one input");
  Operand output = *input;
  output.values = {};
  output.lies_on = std::exchange(output.name, name);
  return output;
}

void parse_argument(Scanner& in, Case& test_case, std::set<std::string_view>& seen,
                    const std::string& folder) {
  const Op& op = *test_case.op;
  const std::string_view name = in.word();
  const Parameter* const parameter = op.parameter(name);
  const auto output = std::ranges::find(op.outputs, name);
  const bool is_keyword = !parameter && output == op.outputs.end();
  if (is_keyword && name != "expect" && name != "calls") fail_unknown_argument(op, name);
  const bool is_list = parameter ? parameter->kind == ParameterKind::TensorList : op.returns_list;
  if (!seen.insert(name).second && !is_list) in.fail(fmt::format("{} is given twice", name));
  in.expect('=');

  if (name == "expect") {
    if (in.word() != "error") in.fail("the only expectation is expect=error");
    test_case.expect_error = true;
  } else if (is_keyword) {
    test_case.calls = parse_calls(in);
  } else if (!parameter && in.accept('@')) {
    test_case.outputs.push_back(parse_output_on_input(in, test_case, *output));
  } else if (parameter && !parameter->is_tensor()) {
    test_case.option_value(name) = parse_option(in, parameter->kind);
  } else {
    if (test_case.operand_count() == kMaxOperands) in.fail("more than the limit of 8192 tensors");
    Operand operand{.name = parameter ? parameter->name : *output};
    parse_layout(in, operand);
    if (parameter) {
      parse_values(in, operand, folder);
      add_input(test_case, std::move(operand));
    } else {
      test_case.outputs.push_back(std::move(operand));
    }
  }
}

void check_required(const Case& test_case, const std::set<std::string_view>& seen) {
  for (const Parameter& parameter : test_case.op->parameters) {
    const bool optional = parameter.is_optional() || parameter.kind == ParameterKind::TensorList;
    if (!optional && !seen.contains(parameter.name)) {
      throw UsageError(
          fmt::format("{} is missing from {}", parameter.name, schema_text(*test_case.op)));
    }
  }
}

void check_values(const Case& test_case) {
  const Op& op = *test_case.op;
  for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
    const Operand& input = test_case.inputs[i];
    if (input.values.derived && (!op.parameter(input.name)->is_derived || may_overlap(input))) {
      throw UsageError(
          fmt::format("{} cannot take 'forward': that is for a saved result that does "
                      "not overlap itself",
                      input.name));
    }
    for (const PatternStep& step : input.values.steps) {
      if (needs_index_ranges(step) && !holds_indices(test_case, i)) {
        throw UsageError(
            fmt::format("'{}' is for indices and offsets, and not for {}", step.name, input.name));
      }
    }
  }
  for (std::size_t i = 0; i < test_case.outputs.size(); ++i) {
    const Operand& output = test_case.outputs[i];
    if (!output.lies_on.empty() && !op.may_lie_on(i, output.lies_on)) {
      throw UsageError(fmt::format("{} cannot lie on {}, because {} does not give them one shape",
                                   output.name, output.lies_on, op.name));
    }
    if (may_overlap(output)) {
      throw UsageError(fmt::format("the strides of {} make it overlap itself", output.name));
    }
  }
}

/// Puts the outputs in order, and adds those that the text leaves out.
void complete_outputs(Case& test_case) {
  const Op& op = *test_case.op;
  if (op.returns_list ? !test_case.outputs.empty()
                      : test_case.outputs.size() == op.outputs.size() - op.overwritten) {
    std::ranges::stable_sort(test_case.outputs, {}, [&](const Operand& output) {
      return std::ranges::find(op.outputs, output.name);
    });
    if (op.overwritten > 0) copy_overwritten_layouts(test_case, test_case.outputs);
    return;
  }
  if (test_case.expect_error && op.returns_list) return;
  std::vector<Operand> outputs = default_outputs(test_case);
  for (Operand& given : test_case.outputs) {
    *std::ranges::find(outputs, given.name, &Operand::name) = std::move(given);
  }
  test_case.outputs = std::move(outputs);
}

/// Reads up to the end of the text, or to a semicolon.
Case parse_call(Scanner& in, const OpSet& ops, const std::string& folder) {
  in.skip_spaces();
  Case test_case = empty_case(ops.find(in.word()));
  std::set<std::string_view> seen;
  const auto is_over = [&] { return in.at_end() || in.next_is(';'); };
  while (in.skip_spaces() && !is_over()) parse_argument(in, test_case, seen, folder);
  if (!is_over()) in.fail("expected a space");
  check_required(test_case, seen);
  try {
    complete_outputs(test_case);
    if (!test_case.expect_error) test_case.op->validate(describe(test_case));
  } catch (const InvalidArgument& error) {
    throw UsageError(
        fmt::format("{}. To test that kernels reject this, give every output and add expect=error.",
                    error.what()));
  }
  check_values(test_case);
  return test_case;
}

/// Reads a label in double quotes, if one comes next. One space stays between its words.
std::string parse_label(Scanner& in) {
  in.skip_spaces();
  if (!in.accept('"')) return "";
  std::string label;
  for (in.skip_spaces(); !in.accept('"'); in.skip_spaces()) {
    if (in.at_end()) throw UsageError("the label has no closing quote");
    if (!label.empty()) label += ' ';
    label += in.take_while([](unsigned char c) { return c != '"' && std::isspace(c) == 0; });
  }
  if (label.empty()) throw UsageError("the label is empty");
  in.skip_spaces();
  if (in.at_end()) throw UsageError("a case must follow the label, on the same line");
  try {
    // Reports are JSON, where other bytes would be lost, and the row's history with them.
    std::ignore = nlohmann::json(label).dump();
  } catch (const nlohmann::json::type_error&) {
    throw UsageError("the label is not UTF-8 text. Save the file as UTF-8.");
  }
  return label;
}

}  // namespace

std::optional<std::string> translate_dtype(std::string_view name) {
  static const std::map<std::string_view, std::string> short_forms{
      {"half", "f16"}, {"float", "f32"}, {"double", "f64"}, {"long", "i64"}};
  name = name.substr(name.rfind('.') + 1);
  if (short_forms.contains(name)) return short_forms.at(name);
  const auto* const found = std::ranges::find(kDTypeNames, name, &DTypeNames::torch_name);
  return found == kDTypeNames.end() ? std::nullopt : std::optional(std::string(found->name));
}

DType find_dtype(std::string_view name) {
  if (const auto dtype = parse_dtype(name)) return *dtype;
  std::vector<std::string> names;
  for (const DType dtype : kAllDTypes) names.emplace_back(name_of(dtype));
  for (const DType dtype : {DType::F8E4M3, DType::F8E5M2}) names.emplace_back(name_of(dtype));
  throw UsageError(unknown_name_message("dtype", name, names, translate_dtype(name)));
}

Case parse_case(std::string_view text, const OpSet& ops, const std::string& folder) {
  Scanner in(text);
  parse_label(in);
  std::vector<Case> calls;
  do {
    calls.push_back(parse_call(in, ops, folder));
  } while (in.accept(';'));
  Case test_case = std::move(calls.back());
  calls.pop_back();
  test_case.earlier = std::move(calls);
  return test_case;
}

void warn_of_odd_values(const Case& test_case) {
  for (const Operand& input : test_case.inputs) {
    for (const PatternStep& step : input.values.steps) {
      if (step.name != "sprinkle" && step.name != "ragged") continue;
      const double share = step.arguments[1];
      if (share >= 0 && share <= 1) continue;
      fmt::println(stderr,
                   "assay: warning: the share of {} in {} is {}, which acts as {}. "
                   "A share runs from 0 to 1.",
                   step.name, input.name, share, share < 0 ? 0 : 1);
    }
  }
}

std::vector<CaseLine> read_case_lines(const std::string& path, const OpSet& ops) {
  std::istringstream lines(read_text_file(path));
  std::vector<CaseLine> cases;
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    const std::size_t start = line.find_first_not_of(" \t\r");
    if (start == std::string::npos || line[start] == '#') continue;
    try {
      Scanner in(line);
      cases.push_back({number, parse_label(in),
                       parse_case(line, ops, std::filesystem::path(path).parent_path())});
      warn_of_odd_values(cases.back().test_case);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}:{}: {}", path, number, error.what()));
    }
  }
  return cases;
}

std::vector<Case> read_case_file(const std::string& path, const OpSet& ops) {
  std::vector<Case> cases;
  for (CaseLine& line : read_case_lines(path, ops)) cases.push_back(std::move(line.test_case));
  return cases;
}

}  // namespace assay
