#include "fuzz/snippet.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "harness/case/case_text.hpp"
#include "harness/case/in_place.hpp"
#include "harness/case/traverse.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/op/op.hpp"

namespace assay::fuzz {
namespace {

constexpr std::int64_t kMostElements = 1 << 21;
constexpr std::size_t kLongestList = 40000;
constexpr std::int64_t kShortestRun = 8;

std::string_view torch_name_of(DType dtype) { return names_of(dtype).torch_name; }

constexpr std::string_view kPlaceFunction =
    "def place(x, strides, offset):\n"
    "    span = 1 + sum(max(n - 1, 0) * s for n, s in zip(x.shape, strides))\n"
    "    storage = x.new_empty(offset + span)\n"
    "    cells = torch.tensor(offset)\n"
    "    for n, s in zip(x.shape, strides):\n"
    "        cells = cells[..., None] + torch.arange(n) * s\n"
    "    storage[cells] = x\n"
    "    return storage.as_strided(x.shape, strides, offset)\n\n";

std::string python_number(const TensorView& view, std::int64_t position) {
  const std::string text = format_element(view.dtype, element_address(view, position));
  return text == "-0" ? "-0.0" : text;
}

/// Nothing if the values are too many to write out.
std::optional<std::vector<std::string>> written_tensors(const Case& test_case) {
  const auto is_too_large = [](const Operand& input) { return input.numel() > kMostElements; };
  if (std::ranges::any_of(test_case.inputs, is_too_large)) return std::nullopt;
  Case inputs_only = test_case;
  inputs_only.outputs.clear();
  Workspace workspace;
  std::vector<std::string> tensors;
  for (const TensorView& input : workspace.load(inputs_only).inputs) {
    const std::optional<std::string> list = python_list(input, kLongestList);
    if (!list) return std::nullopt;
    tensors.push_back(
        fmt::format("torch.tensor({}, dtype=torch.{}){}", *list, torch_name_of(input.dtype),
                    input.rank() == 1 ? "" : ".view(" + to_string(input.sizes) + ")"));
  }
  return tensors;
}

std::string argument_text(const Case& test_case, const Parameter& parameter,
                          const std::vector<std::string>& tensors) {
  if (!parameter.is_tensor()) return python_text(test_case.option_value(parameter.name));
  std::vector<std::string> members;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (test_case.inputs[i].name == parameter.name) members.push_back(tensors[i]);
  }
  if (parameter.kind == ParameterKind::TensorList)
    return fmt::format("[{}]", fmt::join(members, ", "));
  return members.empty() ? "None" : members.front();
}

/// Floats start as NaN, so that an element which is left unwritten shows.
std::string blank_tensor(const Operand& output) {
  const std::int64_t offset = output.byte_offset / size_of(output.dtype);
  return fmt::format("torch.empty({}, dtype=torch.{}).as_strided({}, {}, {}).fill_({})",
                     offset + output.span(), torch_name_of(output.dtype), to_string(output.sizes),
                     to_string(output.strides), offset, is_float(output.dtype) ? "nan" : "0");
}

/// Statements that build the outputs with their layouts, and let PyTorch write into them if it can.
/// Empty if all outputs have the default layout.
std::string output_statements(const Case& test_case) {
  const Op& op = *test_case.op;
  const auto outputs = std::span(test_case.outputs).first(count_returned(test_case));
  if (std::ranges::all_of(outputs, has_default_layout)) return "";
  std::string text = "\n# The outputs, as the kernel got them.\n";
  if (op.returns_list) text += fmt::format("{} = []\n", op.outputs.front());
  for (const Operand& output : outputs) {
    text += op.returns_list ? fmt::format("{}.append({})\n", output.name, blank_tensor(output))
                            : fmt::format("{} = {}\n", output.name, blank_tensor(output));
  }
  const std::string into_output = op.pytorch_code().into_output;
  if (into_output.empty()) return text;
  return fmt::format("{}{}\nprint(\"in place:\", {})\n", text, into_output, op.outputs.front());
}

}  // namespace

std::optional<std::string> python_list(const TensorView& view, std::size_t longest) {
  std::vector<std::string> parts;
  std::vector<std::string> loose;
  const auto add_part = [&](const std::string& part) {
    if (!loose.empty()) parts.push_back(fmt::format("[{}]", fmt::join(loose, ", ")));
    loose.clear();
    if (!part.empty()) parts.push_back(part);
  };
  const auto bits_at = [&](std::int64_t i) {
    return load_bits(size_of(view.dtype), element_address(view, i));
  };
  for (std::int64_t i = 0; i < view.numel() && loose.size() + parts.size() < longest;) {
    const double first = real_at(view, i);
    std::int64_t same = 1;
    std::int64_t rising = 1;
    while (i + same < view.numel() && bits_at(i + same) == bits_at(i)) ++same;
    while (i + rising < view.numel() && real_at(view, i + rising) == first + rising) ++rising;
    if (same >= kShortestRun) {
      add_part(fmt::format("[{}] * {}", python_number(view, i), same));
      i += same;
    } else if (rising >= kShortestRun && first == std::trunc(first) && std::abs(first) < 0x1p52) {
      add_part(fmt::format("[*range({:.0f}, {:.0f})]", first, first + rising));
      i += rising;
    } else {
      loose.push_back(python_number(view, i++));
    }
  }
  add_part("");
  std::string text = parts.empty() ? "[]" : fmt::format("{}", fmt::join(parts, " + "));
  return text.size() > longest ? std::nullopt : std::optional(std::move(text));
}

std::string indented(const std::string& code) {
  std::istringstream lines(code);
  std::string text;
  for (std::string line; std::getline(lines, line);) text += "    " + line + "\n";
  return text;
}

std::string pytorch_snippet(const Case& test_case) {
  std::string text =
      "from math import inf, nan\nimport torch\n\n" + test_case.op->pytorch_code().set_up;
  auto tensors = written_tensors(test_case);
  if (!tensors) {
    text +=
        "# Too many values to list. Add `--export case.safetensors` to the replay line first.\n"
        "from safetensors.torch import load_file\n"
        "saved = load_file(\"case.safetensors\")\n\n";
    tensors.emplace();
    for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
      tensors->push_back(fmt::format("saved[\"{}\"]", operand_label(test_case, i)));
    }
  }
  bool places = false;
  for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
    const Operand& input = test_case.inputs[i];
    if (input.byte_offset == 0 && input.strides == contiguous_strides(input.sizes)) continue;
    (*tensors)[i] = fmt::format("place({}, {}, {})", (*tensors)[i], to_string(input.strides),
                                input.byte_offset / size_of(input.dtype));
    places = true;
  }
  if (places) text += kPlaceFunction;

  for (const Parameter& dim : test_case.op->dims) {
    const bool is_passed =
        test_case.op->pytorch_code().expected.find(dim.name + "=" + dim.name) != std::string::npos;
    if (!is_passed || test_case.op->parameter(dim.name) != nullptr) continue;
    text += fmt::format("{} = {}\n", dim.name, test_case.op->dim_value(test_case, dim.name));
  }
  std::vector<std::string_view> data;
  std::vector<std::string> upcast;
  for (const Parameter& parameter : test_case.op->parameters) {
    text += fmt::format("{} = {}\n", parameter.name, argument_text(test_case, parameter, *tensors));
    const Operand* const input = test_case.find(parameter.name);
    if (input == nullptr || !is_float(input->dtype) || parameter.has_fixed_dtype) continue;
    data.push_back(parameter.name);
    upcast.push_back(parameter.kind == ParameterKind::TensorList
                         ? fmt::format("[x.double() for x in {}]", parameter.name)
                         : fmt::format("{}.double()", parameter.name));
  }
  text += fmt::format("\ndef run({}):\n{}    return expected\n\n", fmt::join(data, ", "),
                      indented(test_case.op->pytorch_code().expected));
  if (!data.empty() && !test_case.expect_error) {
    text += fmt::format("print(\"{}:\", run({}))\n",
                        test_case.op->is_declared ? "from f64 inputs" : "in f64",
                        fmt::join(upcast, ", "));
  }
  text += fmt::format("print(\"as given:\", run({}))\n", fmt::join(data, ", "));
  return text + output_statements(test_case);
}

}  // namespace assay::fuzz
