#include <fmt/format.h>

#include "harness/case/case_text.hpp"
#include "ops/declared/declared_op.hpp"

// Calls of a declared op's reference and hooks, in the process of its definition.
namespace assay::ops::declared {
namespace {

using nlohmann::json;

json describe_tensor(std::string_view name, const TensorType& type) {
  return {{"name", name},
          {"dtype", names_of(type.dtype).torch_name},
          {"sizes", IntList(type.sizes.begin(), type.sizes.end())}};
}

/// Ten microseconds for an element covers a product of matrices, or a Python loop over rows.
Seconds time_for(const Case& test_case) {
  return Seconds(6 + 1e-5 * static_cast<double>(count_elements(test_case)));
}

}  // namespace

void DeclaredOp::fail(const Call& call, const TensorDeclaration* hook,
                      const std::string& problem) const {
  constexpr std::size_t kLongestCase = 2000;
  throw DefinitionError(
      fmt::format("{}: the definition is at fault, and no kernel: the {} of {} {}\nThe case: {}",
                  definition_file(), hook != nullptr ? "hook for " + hook->name : "reference",
                  gradient_of ? gradient_of->forward->name : name,
                  problem.substr(0, problem.find_last_not_of('\n') + 1),
                  to_string(*call.test_case).substr(0, kLongestCase)));
}

json DeclaredOp::request_for(const Call& call, json request, const TensorDeclaration* hook) const {
  const Case& test_case = *call.test_case;
  request["op"] = gradient_of ? gradient_of->forward->name : name;
  json& values = request["values"] = json::object();
  for (const Parameter& each : parameters) values[each.name] = nullptr;
  for (const Option& option : test_case.options) {
    std::visit([&](const auto& plain) { values[option.name] = plain; }, option.value);
  }
  const Sizes sizes = sizes_of(signature_, test_case);
  json& extents = request["dims"] = json::object();
  for (const Parameter& dim : dims) extents[dim.name] = sizes[signature_.find_variable(dim.name)];
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    json& described = request["tensors"].emplace_back(
        describe_tensor(test_case.inputs[i].name, call.inputs[i].type()));
    described["is_written"] = parameter(test_case.inputs[i].name)->access != Access::Read;
  }
  if (hook != nullptr) {
    request["wanted"] = describe_tensor(hook->name, call.tensor(hook->name).type());
  } else {
    const auto& forward =
        gradient_of ? dynamic_cast<const DeclaredOp&>(*gradient_of->forward) : *this;
    request["outputs"] = json::array();
    for (const TensorDeclaration& output : forward.signature_.outputs) {
      request["outputs"].push_back(describe_tensor(
          output.name,
          {output.dtype.value_or(call.tensor(dtype_input).dtype), sizes.shape_of(output)}));
    }
    if (gradient_of)
      request.update(
          {{"variables", gradient_of->variables}, {"seeds", gradient_of->output_gradients}});
  }
  return request;
}

DefinitionSession::Answer DeclaredOp::run_python(const Call& call, json request,
                                                 const TensorDeclaration* hook) const {
  try {
    return session_->ask(request_for(call, std::move(request), hook), call.inputs,
                         time_for(*call.test_case));
  } catch (const DefinitionError& error) {
    fail(call, hook, error.what());
  }
}

DefinitionSession::Answer DeclaredOp::record(const Call& call) const {
  return run_python(call, {{"action", "record"}});
}

void DeclaredOp::start_oracle(const KernelOptions& options) const {
  session_->set_options(options);
  session_->start();
}

bool DeclaredOp::start_expecting(const Call& call) const {
  session_->ask_ahead(request_for(call, {{"action", "record"}}, nullptr), call.inputs,
                      time_for(*call.test_case));
  return true;
}

}  // namespace assay::ops::declared
