#include "fuzz/regression/regression_test.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "fuzz/regression/python_helpers.hpp"
#include "fuzz/snippet.hpp"
#include "harness/case/case_text.hpp"
#include "harness/case/traverse.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/op/op.hpp"
#include "harness/verdict/compare.hpp"
#include "system/text.hpp"

namespace assay::fuzz {
namespace {

constexpr std::int64_t kLongestSpan = 1 << 22;
constexpr std::size_t kLongestValues = 1 << 20;
constexpr std::int64_t kMostCheckedElements = 1000;
constexpr int kSecondsForTest = 300;

bool fits_in_test(const Case& test_case) {
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    const Operand& operand = test_case.operand(i);
    if (std::max(operand.span(), operand.numel()) > kLongestSpan) return false;
  }
  return test_case.calls == Calls::Single && std::ranges::all_of(test_case.earlier, fits_in_test);
}

/// Writes the statements that lay out one call's operands, and make the call.
class CallWriter {
 public:
  CallWriter(const Call& call, const PythonCall& code) : call_(call), code_(code) {}

  /// Nothing if the values are too many to write out.
  std::optional<std::string> operands() {
    const Case& test_case = *call_.test_case;
    std::string text = "inputs = {\n" + inputs_of(call_, nullptr);
    if (code_.forward) text += inputs_of(*code_.forward, test_case.op);
    text += "}\noutputs = [\n";
    for (std::size_t i = 0; i < test_case.outputs.size() && !code_.forward; ++i) {
      const Operand& output = test_case.outputs[i];
      const std::string_view input = test_case.op->is_overwritten(i) ? output.name : output.lies_on;
      // Of a member of a list, this leaves the index in brackets.
      const std::string member =
          operand_label(test_case, test_case.inputs.size() + i).substr(output.name.size());
      text +=
          fmt::format("    {},\n", input.empty() ? place(output, "None", true)
                                                 : "inputs[" + python_string(input) + "]" + member);
    }
    return is_complete_ ? std::optional(text + "]\n") : std::nullopt;
  }

 private:
  static std::string place(const Operand& operand, const std::string& values, bool is_written) {
    return fmt::format("place({}, {}, {}, {}, {}, {}{})", python_string(operand.name), values,
                       python_string(names_of(operand.dtype).torch_name), to_string(operand.sizes),
                       to_string(operand.signed_strides()), operand.byte_offset,
                       is_written ? ", is_written=True" : "");
  }

  /// Entries of a dict, without those that `done` has too.
  std::string inputs_of(const Call& call, const Op* done) {
    const Case& test_case = *call.test_case;
    std::string text;
    for (const Parameter& parameter : test_case.op->parameters) {
      if (!parameter.is_tensor() || (done != nullptr && done->parameter(parameter.name) != nullptr))
        continue;
      const bool is_written =
          parameter.access != Access::Read ||
          std::ranges::count(test_case.outputs, parameter.name, &Operand::lies_on) > 0;
      std::vector<std::string> members;
      for (std::size_t i = 0; i < call.inputs.size(); ++i) {
        if (test_case.inputs[i].name != parameter.name) continue;
        const std::optional<std::string> values = python_list(call.inputs[i], kLongestValues);
        is_complete_ = is_complete_ && values;
        members.push_back(place(test_case.inputs[i], values.value_or(""), is_written));
      }
      text += fmt::format("    {}: {},\n", python_string(parameter.name),
                          parameter.kind == ParameterKind::TensorList
                              ? fmt::format("[{}]", fmt::join(members, ", "))
                          : members.empty() ? "None"
                                            : members.front());
    }
    return text;
  }

  const Call& call_;
  const PythonCall& code_;
  bool is_complete_ = true;
};

/// An entry for `check` in kTestHelpers. No index is as large as `longest`.
std::string allowed_text(const ExpectedOutput& expected, std::int64_t position,
                         const Allowances& allowances, std::int64_t longest) {
  const bool is_integer = !is_float(expected.type.dtype);
  if (is_integer && !expected.enclosure) {
    if (!expected.bounds.empty() && expected.bounds[position].own_kernels_only) return "None";
    return std::to_string(integer_at(expected.values.view, position));
  }
  if (is_integer && expected.enclosure->admits_index) {
    std::vector<std::int64_t> indices;
    for (std::int64_t index = 0; index < longest; ++index) {
      if (expected.enclosure->admits_index(position, index)) indices.push_back(index);
    }
    return indices.empty() ? "None" : fmt::format("{{{}}}", fmt::join(indices, ", "));
  }
  const std::optional<RightValues> right = right_values(expected, position, allowances);
  if (!right) return "None";
  if (std::isnan(right->low)) return "nan";
  if (right->zero_has_sign) return std::signbit(right->low) ? "-0.0" : "0.0";
  return fmt::format("({}, {})", right->low, right->high);
}

std::string result_checks(const Kernel& kernel, const Call& call, const Allowances& allowances,
                          TestFocus focus) {
  const Op& op = *call.test_case->op;
  const bool ignores_special_values = allowances.special_values == SpecialValues::AsTheOpSays
                                          ? op.has_signature
                                          : allowances.special_values != SpecialValues::Fail;
  const bool checks_values =
      !ignores_special_values || std::ranges::none_of(call.inputs, has_special_value);
  std::vector<std::optional<TensorView>> comparable(call.outputs.begin(), call.outputs.end());
  op.keep_comparable(call, comparable);
  std::int64_t longest = 0;
  for (const TensorView& input : call.inputs) longest = std::max(longest, input.numel());

  Judge judge(call, allowances);
  const Expectation& expectation = judge.expectation_for(kernel);
  std::string text;
  for (std::size_t i = 0; i < expectation.size(); ++i) {
    const ExpectedOutput& expected = expectation[i];
    const std::int64_t elements = product(expected.type.sizes);
    if (!comparable.at(i) || (i > 0 && elements == 0)) continue;
    const std::int64_t count = checks_values ? std::min(elements, kMostCheckedElements) : 0;
    const std::int64_t first = std::clamp<std::int64_t>(
        i == focus.output ? focus.position - count / 2 : 0, 0, elements - count);
    std::vector<std::string> allowed;
    for (std::int64_t position = first; position < first + count; ++position)
      allowed.push_back(allowed_text(expected, position, allowances, longest));
    // A kernel for a shipped op may leave out the later outputs, or give them in another size.
    const bool is_required = i == 0 || op.has_signature || op.returns_list;
    if (!is_required)
      text += fmt::format("if len(results) > {0} and results[{0}] is not None:\n    ", i);
    text += fmt::format(
        "check({}, results[{}], {}, {}, [{}])\n",
        python_string(operand_label(*call.test_case, call.inputs.size() + i)), i,
        is_required
            ? fmt::format("({}, {})", python_string(names_of(expected.type.dtype).torch_name),
                          to_string(expected.type.sizes))
            : "None",
        first, fmt::join(allowed, ", "));
  }
  return text;
}

}  // namespace

std::string regression_test(Kernel& kernel, const Case& test_case, const Allowances& allowances,
                            TestFocus focus) {
  if (!fits_in_test(test_case)) return "";
  focus.allocations = focus.allocations && kernel.other_process();
  std::vector<Case> calls = test_case.earlier;
  calls.push_back(test_case);
  Workspace workspace;
  std::optional<PythonCall> code;
  std::string body;
  for (const Case& each : calls) {
    const Call& call = workspace.load(each);
    const bool used_numpy = code && code->uses_numpy;
    code = kernel.support(*each.op) ? kernel.python_call(call) : std::nullopt;
    const std::optional<std::string> operands =
        code ? CallWriter(call, *code).operands() : std::nullopt;
    if (!operands) return "";
    code->uses_numpy = code->uses_numpy || used_numpy;
    body += *operands;
    if (focus.allocations) {
      code->statements = fmt::format("with guarded_allocations({}):\n{}",
                                     code->uses_numpy ? "numpy" : "torch, torch.Tensor",
                                     indented(code->statements));
    }
    if (&each != &calls.back()) {
      body += code->statements + "\n";
    } else if (each.expect_error) {
      body += fmt::format(
          "try:\n{}except Exception:\n    pass\nelse:\n    raise AssertionError(\"invalid input "
          "gave no error\")\ncheck_writes()\n",
          indented(code->statements));
    } else {
      body +=
          code->statements + "check_writes()\n" + result_checks(kernel, call, allowances, focus);
    }
  }
  if (kernel.interpreter() != nullptr) {
    code->set_up.insert(0, kInterpreterHelpers);
    body = "for call in interpreter.each_config():\n    with call:\n" + indented(indented(body));
  }
  constexpr std::size_t kLongestComment = 2000;
  return fmt::format(
      "# A regression test for {}. Run it with pytest or python.\n# The case: "
      "{}\n\n{}{}{}{}{}{}{}\n"
      "def test_{}():\n    faulthandler.dump_traceback_later({}, exit=True, file=sys.__stderr__)\n "
      "   try:\n        run_case()\n    finally:\n"
      "        faulthandler.cancel_dump_traceback_later()\n\ndef run_case():\n{}\n"
      "if __name__ == \"__main__\":\n    test_{}()\n",
      python_string(kernel.spec()), python_string(to_string(test_case).substr(0, kLongestComment)),
      kTestImports, kAssayStandIn, code->uses_numpy ? kNumpyHelpers : kTorchHelpers, kTestHelpers,
      code->device.empty()
          ? ""
          : fmt::format("DEVICE = {}\n{}", python_string(code->device), kDeviceHelpers),
      focus.allocations ? kAllocationHelpers : "", code->set_up, test_case.op->name,
      kSecondsForTest, indented(body), test_case.op->name);
}

}  // namespace assay::fuzz
