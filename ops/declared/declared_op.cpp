#include "ops/declared/declared_op.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "harness/case/case_text.hpp"
#include "ops/common/aliases.hpp"

namespace assay::ops::declared {
namespace {

Schema schema_of(const std::string& name, const Signature& signature) {
  Schema schema{.name = name, .parameters = signature.parameters};
  std::ranges::transform(signature.outputs, std::back_inserter(schema.outputs),
                         &TensorDeclaration::name);
  for (const TensorDeclaration& input : signature.inputs) {
    Parameter& parameter = *std::ranges::find(schema.parameters, input.name, &Parameter::name);
    parameter.is_derived = input.has_hook || input.content == Content::Probabilities;
    parameter.aliases = aliases_of(input.name);
    parameter.has_fixed_dtype = input.dtype.has_value();
    if (!input.is_overwritten()) continue;
    parameter.access = input.content == Content::Scratch ? Access::Scratch : Access::InPlace;
    schema.outputs.push_back(input.name);
    ++schema.overwritten;
  }
  for (const Variable& variable : signature.variables) {
    if (variable.kind == Variable::Kind::Dim)
      schema.dims.push_back({variable.name, ParameterKind::Int});
  }
  const TensorDeclaration& data =
      *std::ranges::min_element(signature.inputs, {}, [](const TensorDeclaration& input) {
        return std::tuple(input.is_optional, input.dtype.has_value(),
                          !is_float(input.dtype.value_or(DType::F32)));
      });
  schema.dtype_input = data.name;
  schema.dtypes =
      data.dtype ? std::vector{*data.dtype} : std::vector{DType::F32, DType::BF16, DType::F16};
  if (!data.dtype) schema.dtypes_on_request = {DType::F64};
  return schema;
}

}  // namespace

DeclaredOp::DeclaredOp(const std::string& op_name, Signature signature,
                       std::shared_ptr<DefinitionSession> session)
    : Op(schema_of(op_name, signature)),
      signature_(std::move(signature)),
      results_(signature_.outputs),
      session_(std::move(session)) {
  has_signature = is_declared = true;
  std::ranges::copy_if(signature_.inputs, std::back_inserter(results_),
                       &TensorDeclaration::is_overwritten);
}

std::vector<TensorType> DeclaredOp::output_types(const Call& call) const {
  const Case& test_case = *call.test_case;
  const DType dtype = test_case.dtype();
  if (std::ranges::count(dtypes, dtype) + std::ranges::count(dtypes_on_request, dtype) == 0) {
    throw InvalidArgument(dtype_input, fmt::format(" cannot be {}", name_of(dtype)));
  }
  for (const Operand& operand : test_case.inputs) {
    const DType wanted = signature_.find_input(operand.name)->dtype.value_or(dtype);
    if (operand.dtype == wanted) continue;
    throw InvalidArgument(operand.name, fmt::format(" is {}, but must be {}",
                                                    name_of(operand.dtype), name_of(wanted)));
  }
  for (const Parameter& each : parameters) {
    if (each.kind == ParameterKind::Float && !std::isfinite(test_case.option<double>(each.name))) {
      throw InvalidArgument(each.name, " must be finite");
    }
    if (each.kind != ParameterKind::String ||
        std::ranges::count(each.choices, test_case.option<std::string>(each.name)) > 0)
      continue;
    throw InvalidArgument(each.name,
                          fmt::format(" must be one of {}", fmt::join(each.choices, ", ")));
  }
  const Sizes sizes = sizes_of(signature_, test_case);
  std::vector<TensorType> types;
  types.reserve(results_.size());
  for (const TensorDeclaration& result : results_)
    types.push_back({result.dtype.value_or(dtype), sizes.shape_of(result)});
  return types;
}

std::int64_t DeclaredOp::dim_value(const Case& test_case, std::string_view dim) const {
  try {
    return sizes_of(signature_, test_case)[signature_.find_variable(dim)];
  } catch (const InvalidArgument&) {
    return 0;
  }
}

std::vector<IndexRange> DeclaredOp::index_ranges(const Case& test_case, std::size_t input) const {
  const Operand& operand = test_case.inputs[input];
  const TensorDeclaration& declared = *signature_.find_input(operand.name);
  if (!declared.has_positions()) return {};
  const bool are_offsets = declared.content == Content::Offsets;
  IndexRange range{.count = operand.numel(), .are_offsets = are_offsets, .closed = are_offsets};
  try {
    range.limit = sizes_of(signature_, test_case).evaluate(declared.limit);
  } catch (const InvalidArgument&) {
    range.limit = 0;
  }
  return {range};
}

std::string DeclaredOp::mode(const Case& test_case) const {
  std::vector<std::string> words;
  for (const Option& option : test_case.options) {
    if (const auto* word = std::get_if<std::string>(&option.value)) words.push_back(*word);
    if (option.value == OptionValue(true)) words.emplace_back(option.name);
  }
  return words.empty() ? "default" : fmt::to_string(fmt::join(words, " "));
}

std::vector<std::string> DeclaredOp::trait_names() const {
  std::vector<std::string> names;
  for (const Variable& variable : signature_.variables) {
    if (!variable.is_stated && variable.kind != Variable::Kind::Presence)
      names.push_back(variable.name);
  }
  return names;
}

void DeclaredOp::add_traits(const Call& call, Traits& traits) const {
  if (call.test_case->expect_error) return;
  const Sizes sizes = sizes_of(signature_, *call.test_case);
  for (const std::string& trait : trait_names())
    traits[trait] = sizes[signature_.find_variable(trait)];
}

void DeclaredOp::keep_comparable(const Call&,
                                 std::vector<std::optional<TensorView>>& results) const {
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results_[i].content == Content::Scratch) results[i].reset();
  }
}

std::string DeclaredOp::advice_on(std::size_t output, const TensorView& result) const {
  if (!gradient_of || gradient_of->variables.size() < 2) return "";
  bool is_zero = true;
  for_each_element(result, [&](const void* element) {
    is_zero = is_zero && load_real(result.dtype, element) == 0;
  });
  return is_zero ? fmt::format(
                       ". It is all zero. If {} needs no gradient, name the inputs that do with "
                       "grad=[...] in @assay.op",
                       gradient_of->variables[output])
                 : "";
}

bool DeclaredOp::takes_only_shape_of(const Case&, std::string_view input) const {
  return parameter(input)->access == Access::Scratch;
}

PyTorchCode DeclaredOp::pytorch_code() const {
  const Op& forward = gradient_of ? *gradient_of->forward : *this;
  // A JSON string is a Python string too.
  const std::string path = nlohmann::json(std::filesystem::absolute(definition_file()).string())
                               .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  PyTorchCode code;
  code.set_up =
      !source.empty()
          ? fmt::format("{}\n\nreferences = {{\"{}\": {}}}\n", source, forward.name, forward.name)
          : fmt::format(
                "import os, runpy, sys, types\n\n"
                "# This stands in for assay, so that the definition's file runs without it.\n"
                "references = {{}}\n"
                "def declare(signature=None, name=None, **_):\n"
                "    return lambda function: references.setdefault(name or function.__name__, "
                "function)\n"
                "sys.modules[\"assay\"] = types.SimpleNamespace(op=declare, kernel=lambda *_, "
                "**__: lambda f: f)\n"
                "sys.path.insert(0, os.path.dirname({0}))\n"
                "runpy.run_path({0})\n",
                path);
  code.set_up += "torch.set_printoptions(precision=9)\n\n";

  std::vector<std::string> results;
  for (const TensorDeclaration& input : signature_.inputs) {
    if (input.is_overwritten())
      code.expected += fmt::format("{0}_copy = {0}.clone()\n", input.name);
    if (input.is_in_place) results.push_back(input.name + "_copy");
  }
  std::vector<std::string> arguments;
  for (const Parameter& each : forward.parameters) {
    if (std::ranges::count(dims, each.name, &Parameter::name) > 0 && !signature_.takes(each.name))
      continue;
    arguments.push_back(fmt::format("{}{}{}", signature_.is_positional ? "" : each.name + "=",
                                    each.name, each.access == Access::Read ? "" : "_copy"));
  }
  for (const Parameter& dim : dims) {
    if (parameter(dim.name) == nullptr && signature_.takes(dim.name))
      arguments.push_back(dim.name + "=" + dim.name);
  }
  const std::string call =
      fmt::format("expected = references[\"{}\"]({})", forward.name, fmt::join(arguments, ", "));
  if (!gradient_of) {
    code.expected += results.empty() ? call : fmt::format("{}, {}", call, fmt::join(results, ", "));
    return code;
  }
  std::vector<std::string> seeds = gradient_of->output_gradients;
  std::ranges::replace(seeds, std::string(), std::string("None"));
  code.expected = fmt::format(
      "leaves = [each.requires_grad_() for each in [{}] if each is not None]\n{}\n"
      "returned = expected if isinstance(expected, (tuple, list)) else [expected]\n"
      "pairs = [pair for pair in zip(returned, [{}]) if pair[0].requires_grad]\n"
      "roots, seeds = zip(*pairs)\n"
      "expected = torch.autograd.grad(roots, leaves, seeds, materialize_grads=True)",
      fmt::join(gradient_of->variables, ", "), call, fmt::join(seeds, ", "));
  return code;
}

}  // namespace assay::ops::declared
