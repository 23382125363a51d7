#include "ops/declared/define.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "harness/case/case_text.hpp"
#include "ops/declared/problem_op.hpp"
#include "ops/declared/workloads.hpp"
#include "system/suggestions.hpp"

namespace assay::ops::declared {
namespace {

using nlohmann::json;

constexpr Seconds kLoadTime{120};

std::vector<std::string> names_of_arguments(const Signature& signature) {
  std::vector<std::string> names;
  std::ranges::transform(signature.parameters, std::back_inserter(names), &Parameter::name);
  for (const Variable& variable : signature.variables) {
    if (variable.kind == Variable::Kind::Dim) names.push_back(variable.name);
  }
  return names;
}

/// `function` describes the reference or a hook. It may need only what the signature has.
void check_needs(const Signature& signature, const json& function, const std::string& subject) {
  const std::vector<std::string> names = names_of_arguments(signature);
  for (const json& argument : function.at("arguments")) {
    const std::string name = argument.at("name");
    if (argument.at("has_default") || std::ranges::count(names, name) > 0) continue;
    const auto longer = std::ranges::find_if(
        names, [&](const std::string& each) { return each.starts_with(name); });
    const auto meant = longer != names.end() ? std::optional(*longer) : nearest_name(name, names);
    throw UsageError(fmt::format("{} needs '{}', which the signature does not have. {}", subject,
                                 name, meant ? "Did you mean '" + *meant + "'?" : "Add it there."));
  }
}

void check_reference(const Signature& signature, const json& reference,
                     const std::string& subject) {
  check_needs(signature, reference, subject);
  const json& arguments = reference.at("arguments");
  for (const Parameter& parameter : signature.parameters) {
    const int variable = signature.find_variable(parameter.name);
    const bool is_dim = variable >= 0 && signature.variables[variable].kind == Variable::Kind::Dim;
    const auto is_it = [&](const json& argument) { return argument.at("name") == parameter.name; };
    if (is_dim || reference.at("takes_any_name") || std::ranges::any_of(arguments, is_it)) continue;
    throw UsageError(
        fmt::format("{} does not take '{}', which its signature has. Add it to the "
                    "function, or remove it from the signature.",
                    subject, parameter.name));
  }
}

TensorDeclaration& input_named(Signature& signature, const std::string& name,
                               const std::string& place) {
  const auto found = std::ranges::find(signature.inputs, name, &TensorDeclaration::name);
  if (found != signature.inputs.end()) return *found;
  std::vector<std::string> names;
  std::ranges::transform(signature.inputs, std::back_inserter(names), &TensorDeclaration::name);
  throw UsageError(place + ": " + unknown_name_message("input", name, names));
}

bool can_have_gradient(const TensorDeclaration& tensor) {
  const DType dtype = tensor.dtype.value_or(DType::F32);
  return is_float(dtype) && !is_float8(dtype);
}

std::vector<std::string> variables_of(Signature& signature, const json& described,
                                      const std::string& name) {
  std::vector<std::string> variables;
  const json& listed = described.at("grad");
  for (const json& each : listed) {
    if (can_have_gradient(input_named(signature, each, "`grad` of " + name))) continue;
    throw UsageError(fmt::format("`grad` of {}: {} is no float of 16 bits or more. Remove it.",
                                 name, each.dump()));
  }
  for (const TensorDeclaration& input : signature.inputs) {
    const bool is_wanted =
        listed.is_null() ? !input.has_hook : std::ranges::count(listed, json(input.name)) > 0;
    if (is_wanted && can_have_gradient(input)) variables.push_back(input.name);
  }
  return variables;
}

DeclaredOp& add_op(OpFamily& family, const std::string& name, const Signature& signature,
                   const std::shared_ptr<DefinitionSession>& session, const json& described) {
  DeclaredOp& op = described.contains("problem")
                       ? family.add<ProblemOp>(name, signature, session, described["problem"])
                       : family.add<DeclaredOp>(name, signature, session);
  op.is_dense = described.value("is_dense", false);
  op.binds_by_position = described.value("binds_by_position", false);
  op.source = described.value("source", "");
  // An op from another benchmark keeps its own dtype, unless --dtype names another.
  if (described.contains("dtype") && !op.dtypes_on_request.empty()) {
    op.dtypes_on_request.insert(op.dtypes_on_request.begin(), op.dtypes.begin(), op.dtypes.end());
    op.dtypes = {find_dtype(described["dtype"].get<std::string>())};
    std::erase(op.dtypes_on_request, op.dtypes.front());
  }
  return op;
}

/// Adds the op that `--grad` checks. It takes the outputs' gradients too, and gives the inputs'.
void add_gradient(OpFamily& family, const DeclaredOp& forward, const std::string& name,
                  const std::vector<std::string>& variables, const json& described) {
  const Signature& source = forward.signature();
  const auto is_float8_output = [](const TensorDeclaration& output) {
    return is_float8(output.dtype.value_or(DType::F32));
  };
  if (variables.empty() || forward.overwritten > 0 ||
      std::ranges::any_of(source.outputs, is_float8_output) ||
      std::ranges::none_of(source.outputs, can_have_gradient)) {
    return;
  }
  const auto [signature, gradient] = describe_gradient(forward, variables);
  add_op(family, name, signature, forward.session(), described).gradient_of = gradient;
}

}  // namespace

std::pair<Signature, GradientOf> describe_gradient(const DeclaredOp& forward,
                                                   const std::vector<std::string>& variables) {
  const Signature& source = forward.signature();
  Signature signature = source;
  std::vector<std::string> taken = names_of_arguments(source);
  const auto gradient_of = [&](const TensorDeclaration& tensor) {
    TensorDeclaration made{.name = "grad_" + tensor.name,
                           .dtype = tensor.dtype,
                           .sizes = tensor.sizes,
                           .batch_position = tensor.batch_position};
    while (std::ranges::count(taken, made.name) > 0) made.name += "_";
    made.text = "the sizes of " + tensor.name;
    if (tensor.is_optional) made.present_if = source.find_variable(tensor.name);
    taken.push_back(made.name);
    return made;
  };
  GradientOf gradient{.forward = &forward, .variables = variables};
  for (const TensorDeclaration& output : source.outputs) {
    gradient.output_gradients.emplace_back();
    if (!can_have_gradient(output)) continue;
    gradient.output_gradients.back() = signature.inputs.emplace_back(gradient_of(output)).name;
    signature.parameters.push_back({signature.inputs.back().name, ParameterKind::Tensor});
  }
  signature.outputs.clear();
  for (const std::string& variable : variables)
    signature.outputs.push_back(gradient_of(*source.find_input(variable)));
  return {std::move(signature), std::move(gradient)};
}

OpFamily make_family(const json& described, const std::shared_ptr<DefinitionSession>& session,
                     const std::set<std::string>& all_names) {
  const std::string name = described.at("name");
  Signature signature = parse_signature(name, described.at("signature"), described.at("where"));
  check_reference(signature, described.at("reference"), "the reference of " + name);
  signature.is_positional = described.at("is_positional");
  for (const json& argument : described.at("reference").at("arguments")) {
    const bool is_parameter =
        std::ranges::count(signature.parameters, argument.at("name").get<std::string>(),
                           &Parameter::name) > 0;
    if (is_parameter || !argument.at("has_default")) signature.taken.push_back(argument.at("name"));
  }
  for (const auto& [input, hook] : described.at("hooks").items()) {
    input_named(signature, input, "`make` of " + name).has_hook = true;
    check_needs(signature, hook, fmt::format("the hook for {} of {}", input, name));
  }
  const std::vector<std::string> variables = variables_of(signature, described, name);

  OpFamily family;
  const DeclaredOp& op = add_op(family, name, signature, session, described);
  family.workloads = [&op, rows = described.at("bench")] {
    return std::vector{workloads_of(op, rows)};
  };
  add_gradient(family, op,
               name + (all_names.contains(name + "_backward") ? "_autograd" : "_backward"),
               variables, described);
  return family;
}

namespace {

std::shared_ptr<DefinitionSession> open_file(const std::string& path,
                                             const KernelOptions& options) {
  std::error_code unreadable;
  if (std::filesystem::is_regular_file(path, unreadable))
    return std::make_shared<DefinitionSession>(path, options);
  throw UsageError(fmt::format(
      "--define: '{}' is not a file. Give a Python file with an @assay.op in it, or a JSON "
      "definition.",
      path));
}

json describe_file(DefinitionSession& session) {
  try {
    json described = session.ask({{"action", "describe"}}, {}, kLoadTime).fields.at("ops");
    if (!described.empty()) return described;
  } catch (const DefinitionError& error) {
    throw DefinitionError(fmt::format("{} {}", session.path(), error.what()));
  }
  throw UsageError(session.path() +
                   R"( defines no op. Put @assay.op("x[m, n] -> out[m, n]") on a function.)");
}

}  // namespace

std::vector<std::string> define_ops(KernelOptions& options, OpSet& ops) {
  std::vector<std::shared_ptr<DefinitionSession>> sessions;
  for (const std::string& path : options.definitions) sessions.push_back(open_file(path, options));
  // The files are imported side by side. A timing worker has their descriptions, and waits until it
  // judges.
  for (const auto& session : sessions) {
    if (options.descriptions.empty()) session->start();
  }

  // Two files may import the same op from a third.
  std::set<std::string> origins, names;
  std::vector<std::pair<json, std::shared_ptr<DefinitionSession>>> found;
  for (std::size_t i = 0; i < sessions.size(); ++i) {
    const std::shared_ptr<DefinitionSession>& session = sessions[i];
    if (i == options.descriptions.size())
      options.descriptions.push_back(describe_file(*session).dump());
    for (json& described : json::parse(options.descriptions[i])) {
      const std::string name = described.at("name");
      if (!origins.insert(name + described.at("origin").dump()).second) continue;
      if (!names.insert(name).second) {
        throw UsageError(
            fmt::format("{}: two ops are called {}. Rename one.", session->path(), name));
      }
      found.emplace_back(std::move(described), session);
    }
  }

  std::vector<std::string> warnings;
  for (const auto& [described, session] : found) {
    const std::string name = described.at("name");
    try {
      OpFamily family = make_family(described, session, names);
      // A mistake in a row to time is reported by every command.
      family.workloads();
      ops.add(std::move(family));
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: {}", session->path(), error.what()));
    }
    for (const json& warning : described.value("warnings", json::array()))
      warnings.push_back(warning);
    if (ops.is_hidden(name)) {
      warnings.push_back(
          fmt::format("{} from {} hides the shipped op of that name.", name, session->path()));
    }
    if (described.at("is_inferred")) {
      const std::string where = described.at("where");
      warnings.push_back(fmt::format(
          "The signature of {} is inferred. To keep or edit it, write @assay.op({}{}).", name,
          described.at("signature").dump(), where.empty() ? "" : ", where=" + json(where).dump()));
    }
  }
  return warnings;
}

}  // namespace assay::ops::declared
