#include "backends/user/binding.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <span>

#include "backends/python/reference_kernel.hpp"
#include "harness/case/in_place.hpp"
#include "harness/op/op_set.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

using Names = std::map<std::string, std::string>;

std::vector<std::string> names_in(const Op& op) {
  std::vector<std::string> names = op.outputs;
  std::ranges::transform(op.parameters, std::back_inserter(names), &Parameter::name);
  std::ranges::transform(op.dims, std::back_inserter(names), &Parameter::name);
  return names;
}

bool binds_by_position(const Op& op) {
  const auto* const defined = dynamic_cast<const HasPythonReference*>(&op);
  return defined != nullptr && defined->binds_by_position;
}

/// For a function that takes the inputs in their order, and then perhaps the outputs. Empty if it
/// has too few arguments for that. One that uses only the op's own names may have any order.
Names names_by_position(const Op& op, const Signature& signature) {
  const std::vector<Signature::Argument>& arguments = signature.arguments;
  std::vector<std::string> order;
  for (const Parameter& parameter : op.parameters) {
    const bool is_taken =
        order.size() < arguments.size() && arguments[order.size()].name == parameter.name;
    if (is_taken || std::ranges::count(op.dims, parameter.name, &Parameter::name) == 0)
      order.push_back(parameter.name);
  }
  if (arguments.size() < order.size()) return {};
  const std::size_t outputs = op.outputs.size() - op.overwritten;
  const std::vector<std::string> known = names_in(op);
  const auto is_known = [&](const Signature::Argument& argument) {
    return std::ranges::count(known, argument.name) > 0;
  };
  if (arguments.size() >= order.size() + outputs) {
    const Signature::Argument& next = arguments[order.size()];
    if (is_known(next) ? next.name == op.outputs.front() : !next.has_default)
      std::copy_n(op.outputs.begin(), outputs, std::back_inserter(order));
  }
  const bool uses_own_names =
      std::ranges::all_of(std::span(arguments).first(order.size()), is_known);
  Names names;
  for (std::size_t i = 0; i < order.size(); ++i)
    names[arguments[i].name] = uses_own_names ? arguments[i].name : order[i];
  return names;
}

/// The op's name for each of the function's arguments that has another of its own.
Names other_names(const Op& op, const Signature& signature, const Names& flags) {
  const auto takes = [&](const std::string& own) {
    return std::ranges::count(signature.arguments, own, &Signature::Argument::name) > 0;
  };
  const std::vector<std::string> known = names_in(op);
  Names names;
  const auto is_given = [&](const std::string& name) {
    return std::ranges::count(names | std::views::values, name) > 0 ||
           (takes(name) && !names.contains(name));
  };
  Names stated = flags;
  stated.insert(signature.bound_names.begin(), signature.bound_names.end());
  if (stated.empty() && binds_by_position(op)) stated = names_by_position(op, signature);
  for (const auto& [own, name] : stated) {
    if (!takes(own) && takes(name) && std::ranges::count(known, own) > 0 &&
        std::ranges::count(known, name) == 0) {
      throw UsageError(
          fmt::format("cannot bind '{}': its own name comes first, as in {}={}.", own, name, own));
    }
    if (!takes(own)) continue;
    if (std::ranges::count(known, name) == 0) {
      throw UsageError(fmt::format("cannot bind '{}': {}", own,
                                   unknown_name_message("argument of " + op.name, name, known)));
    }
    names[own] = name;
  }
  for (const auto& [own, name] : stated) {
    if (takes(own) || std::ranges::count(known, name) == 0 || is_given(name)) continue;
    // The flags apply to every kernel of a run, so only this is sure to be a mistake.
    if (!signature.takes_any_name)
      throw UsageError(fmt::format("cannot bind '{}' to {}: it has no such argument.", own, name));
    names[own] = name;
  }
  for (const Parameter& parameter : op.parameters) {
    for (const std::string& own : parameter.aliases) {
      if (!is_given(parameter.name) && takes(own) && !names.contains(own) &&
          std::ranges::count(known, own) == 0)
        names[own] = parameter.name;
    }
  }
  return names;
}

/// Nothing if the op has no such name. An argument with a default takes a dim or an output only if
/// the user says so.
std::optional<Link> link_for(const Op& op, const Signature::Argument& argument,
                             const Names& names) {
  const bool is_stated = names.contains(argument.name);
  const std::string& name = is_stated ? names.at(argument.name) : argument.name;
  if (const Parameter* const parameter = op.parameter(name)) return Link{argument.name, parameter};
  if (argument.has_default && !is_stated) return std::nullopt;
  const auto dim = std::ranges::find(op.dims, name, &Parameter::name);
  if (dim != op.dims.end()) return Link{argument.name, &*dim};
  const auto output = std::ranges::find(op.outputs, name);
  if (output == op.outputs.end()) return std::nullopt;
  return Link{argument.name, nullptr, static_cast<std::size_t>(output - op.outputs.begin())};
}

/// A Python function without defaults does not say whether an argument may be None. We assume that
/// it may from the op's first parameter with a default onwards. It may for any op that the user
/// declared, and for none of the catalogue, where most kernels always expect their weight.
bool must_be_given(const Op& op, const Parameter& parameter, const Signature::Argument& argument) {
  if (parameter.kind != ParameterKind::OptionalTensor || argument.takes_none) return false;
  if (op.has_signature) return argument.refuses_none || op.has_catalogue_entry();
  return argument.refuses_none ||
         std::none_of(op.parameters.data(), &parameter,
                      [](const Parameter& earlier) { return earlier.default_value.has_value(); });
}

std::vector<DType> common_dtypes(const std::vector<DType>& wanted,
                                 const std::vector<DType>& possible) {
  if (wanted.empty() || possible.empty()) return wanted.empty() ? possible : wanted;
  std::vector<DType> common = wanted;
  std::erase_if(common, [&](DType dtype) { return std::ranges::count(possible, dtype) == 0; });
  if (!common.empty()) return common;
  throw UsageError(
      fmt::format("NumPy has no {} of its own. Install ml_dtypes for it, or use --arrays torch.",
                  name_of(wanted.front())));
}

/// Flags apply to all kernels of a run, so they may name arguments that `op` does not have.
Support narrowed_for(const Op& op, Support support) {
  const auto* const defined = dynamic_cast<const HasPythonReference*>(&op);
  if (defined != nullptr && defined->is_dense) {
    support.needs_contiguous_inputs = support.needs_contiguous_outputs = true;
    support.alignment = kBaseAlignment;
  }
  std::erase_if(support.lacks, [&](const std::string& name) {
    return op.parameter(name) == nullptr || !op.parameter(name)->is_optional();
  });
  std::erase_if(support.requires_present,
                [&](const std::string& name) { return op.parameter(name) == nullptr; });
  return support;
}

[[noreturn]] void throw_mismatch(const Op& op, const std::string& problem) {
  throw UsageError(
      fmt::format("{}. Arguments are bound by name, so name them as in\n  {}\n"
                  "or say which is which, with --bind ITS_NAME=OP_NAME.",
                  problem, schema_text(op)));
}

}  // namespace

bool Binding::takes_outputs() const {
  return std::ranges::count(links, nullptr, &Link::parameter) > 0;
}

bool Binding::takes_output(std::size_t output) const {
  return std::ranges::any_of(
      links, [&](const Link& link) { return link.parameter == nullptr && link.output == output; });
}

const std::string& Binding::name_for(std::string_view parameter) const {
  return std::ranges::find_if(links,
                              [&](const Link& link) {
                                return link.parameter != nullptr &&
                                       link.parameter->name == parameter;
                              })
      ->name;
}

Invocation Binding::invocation(const Call& call) const {
  Invocation invocation{.result_dtype = call.output(0).dtype, .calls = {&call}};
  for (const Link& link : links) {
    auto& value = invocation.arguments.emplace_back(link.name).value;
    if (link.parameter == nullptr && call.test_case->op->returns_list) {
      value = call.results();
    } else if (link.parameter == nullptr) {
      value = TensorView(call.outputs.at(link.output));
    } else if (call.test_case->op->parameter(link.parameter->name) == nullptr) {
      value = OptionValue(call.test_case->op->dim_value(*call.test_case, link.parameter->name));
    } else if (!link.parameter->is_tensor()) {
      value = call.test_case->option_value(link.parameter->name);
    } else if (const auto views = argument_views(call, link.parameter->name);
               link.parameter->kind == ParameterKind::TensorList) {
      value = views;
    } else if (!views.empty()) {
      value = views.front();
    }
  }
  return invocation;
}

const Op& implemented_op(const std::string& name, const Signature& signature,
                         const LoadRequest& request) {
  std::set<const Op*> chosen;
  for (const std::string& op_name : request.options.ops) {
    const Op& op = request.ops.find(op_name);
    const bool means_forward = request.options.grad && op.gradient_of && op_name != name;
    chosen.insert(means_forward ? op.gradient_of->forward : &op);
  }
  if (!signature.op.empty()) return request.ops.find(signature.op);
  if (chosen.size() == 1) return **chosen.begin();
  const Op* const named = request.ops.try_find(name);
  std::vector<const Op*> declared;
  std::ranges::copy_if(request.ops.all(), std::back_inserter(declared),
                       [](const Op* op) { return op->is_users() && !op->gradient_of; });
  if (chosen.empty() && declared.size() == 1 && (named == nullptr || !named->is_users()))
    return *declared.front();
  if (named != nullptr) return *named;
  throw UsageError(
      fmt::format("'{}' is not the name of an op, so say what it implements with {}. `assay list` "
                  "shows the ops.",
                  name, chosen.empty() ? "--op" : "a single --op"));
}

Binding bind_by_name(const Op& op, const Signature& signature, const KernelOptions& options) {
  const Support& narrowing = options.narrowing;
  const Names names = other_names(op, signature, options.bound_names);
  Binding binding{.support = narrowed_for(op, narrowing)};
  Support& support = binding.support;
  support.dtypes = common_dtypes(narrowing.dtypes, signature.dtypes);

  for (const Signature::Argument& argument : signature.arguments) {
    const std::optional<Link> link = link_for(op, argument, names);
    if (!link && argument.has_default) continue;
    if (!link) {
      throw_mismatch(op,
                     fmt::format("it needs '{}', which {} does not have", argument.name, op.name));
    }
    for (const Link& other : binding.links) {
      if (other.parameter != link->parameter || other.output != link->output) continue;
      throw UsageError(fmt::format("its arguments '{}' and '{}' are bound to the same one of {}.",
                                   other.name, link->name, op.name));
    }
    binding.links.push_back(*link);
    if (link->parameter != nullptr && must_be_given(op, *link->parameter, argument)) {
      support.requires_present.emplace_back(link->parameter->name);
    }
  }
  for (const Parameter& parameter : op.parameters) {
    if (std::ranges::count(binding.links, &parameter, &Link::parameter) > 0) continue;
    if (std::ranges::count(op.dims, parameter.name, &Parameter::name) > 0) continue;
    if (signature.takes_any_name) {
      const auto stated = std::ranges::find(names, parameter.name, &Names::value_type::second);
      binding.links.push_back({stated == names.end() ? parameter.name : stated->first, &parameter});
    } else if (parameter.is_optional()) {
      support.lacks.emplace_back(parameter.name);
    } else {
      throw_mismatch(op, fmt::format("it does not take '{}'", parameter.name));
    }
  }
  for (const std::string& name : support.requires_present) {
    if (std::ranges::count(support.lacks, name) == 0) continue;
    throw UsageError(fmt::format(
        "it would have to both get '{}' and do without it. Drop --lacks or --required, or change "
        "its signature.",
        name));
  }
  // The function never sees the outputs, so varying their layout would overstate the coverage.
  if (!binding.takes_outputs()) support.needs_contiguous_outputs = true;
  return binding;
}

}  // namespace assay
