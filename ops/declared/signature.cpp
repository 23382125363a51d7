#include "ops/declared/signature.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/limits/case_filter.hpp"
#include "ops/declared/sizes.hpp"
#include "system/suggestions.hpp"

namespace assay::ops::declared {
namespace {

using Operation = Expression::Kind;

bool uses(const TensorDeclaration& tensor, int variable) {
  return tensor.limit.mentions(variable) ||
         std::ranges::any_of(tensor.sizes,
                             [&](const Expression& size) { return size.mentions(variable); });
}

void check_tensors(const Signature& signature, const SourceReader& in) {
  if (signature.inputs.empty())
    in.fail_at(0, "an op needs an input tensor, as in x[m, n] -> out[m, n]");
  if (signature.outputs.empty() &&
      std::ranges::none_of(signature.inputs, &TensorDeclaration::is_in_place)) {
    in.fail("expected '->' and an output, or '!' after a tensor that is changed in place");
  }
  if (std::ranges::all_of(signature.inputs, &TensorDeclaration::is_optional)) {
    in.fail_at(signature.inputs.front().column, "one input must always be given. Remove a '?'");
  }
  const bool sets_dtype = std::ranges::any_of(signature.inputs, [](const TensorDeclaration& input) {
    return !input.dtype && !input.is_optional;
  });
  for (const auto* tensors : {&signature.inputs, &signature.outputs}) {
    for (const TensorDeclaration& tensor : *tensors) {
      if (!tensor.dtype && !sets_dtype) {
        in.fail_at(tensor.column,
                   fmt::format("{0} has the case's dtype, but no required input has it. Give it "
                               "one, as in {0}: f32[...]",
                               tensor.name));
      }
      if (const int clash = signature.find_variable(tensor.name); clash >= 0) {
        in.fail_at(tensor.column,
                   fmt::format("'{}' names both a tensor and a dim. Rename one", tensor.name));
      }
      if (tensor.content == Content::Offsets &&
          (tensor.sizes.size() != 1 || tensor.batch_position >= 0)) {
        in.fail_at(tensor.column, "offsets have one dim, as in starts: offsets(total)[b+1]");
      }
    }
  }
}

void check_variables(const Signature& signature, const SourceReader& in) {
  std::vector<std::string> defined;
  for (int v = 0; v < std::ssize(signature.variables); ++v) {
    const Variable& variable = signature.variables[v];
    const auto uses_it = [&](const TensorDeclaration& tensor) { return uses(tensor, v); };
    const bool is_in_input = std::ranges::any_of(signature.inputs, uses_it);
    const auto is_option_of = [&]<class Type>(const Type&) {
      return !variable.values.empty() && std::holds_alternative<Type>(variable.values.front());
    };
    if ((is_in_input || std::ranges::any_of(signature.outputs, uses_it)) &&
        (is_option_of(double()) || is_option_of(std::string()))) {
      in.fail_at(
          variable.column,
          fmt::format("'{}' is used as a size, so it must be an int or a bool", variable.name));
    }
    const auto is_among_indices = [&](const TensorDeclaration& input) {
      return input.extra && input.extra->mentions(v);
    };
    if (std::ranges::any_of(signature.inputs, is_among_indices) && !is_option_of(std::int64_t())) {
      in.fail_at(variable.column,
                 fmt::format("'{0}' stands among indices, so it must be an option with values, as "
                             "in {0}: int = -100",
                             variable.name));
    }
    if (is_in_input || variable.is_stated || !variable.is_size()) {
      defined.push_back(variable.name);
      continue;
    }
    const auto meant = nearest_name(variable.name, defined);
    in.fail_at(variable.column,
               fmt::format("no input has the dim '{0}'. {1}f it is an argument, add {0}: int",
                           variable.name, meant ? "Did you mean '" + *meant + "'? I" : "I"));
  }
}

/// Finds how to read each dim from the inputs' shapes. Those that cannot be read become options.
void find_dim_sources(Signature& signature, const SourceReader& in) {
  std::vector<Variable>& variables = signature.variables;
  std::vector<int> unknown;
  for (int v = 0; v < std::ssize(variables); ++v) {
    if (variables[v].is_size() && !variables[v].is_stated) unknown.push_back(v);
  }
  const auto next_source = [&]() -> std::optional<DimSource> {
    for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
      const TensorDeclaration& input = signature.inputs[i];
      for (int entry = 0; entry < std::ssize(input.sizes) && !input.is_optional; ++entry) {
        const Expression& size = input.sizes[entry];
        const auto is_in_size = [&](int v) { return size.mentions(v); };
        const auto found = std::ranges::find_if(unknown, is_in_size);
        if (std::ranges::count_if(unknown, is_in_size) == 1 && size.is_linear_in(*found)) {
          return DimSource{*found, i, entry};
        }
      }
    }
    return std::nullopt;
  };
  while (!unknown.empty()) {
    if (const auto source = next_source()) {
      signature.dim_sources.push_back(*source);
      std::erase(unknown, source->variable);
      continue;
    }
    const auto dim =
        std::ranges::find(unknown, Variable::Kind::Dim, [&](int v) { return variables[v].kind; });
    if (dim == unknown.end()) {
      in.fail_at(variables[unknown.front()].column,
                 "no required input has these dims. Remove a '?'");
    }
    variables[*dim].is_stated = true;
    signature.parameters.push_back({variables[*dim].name, ParameterKind::Int});
    unknown.erase(dim);
  }
}

/// Marks the dims that a condition compares with 0 in a way that 0 passes, as p >= 0 does.
void mark_zero_dims(const Expression& condition, std::vector<Variable>& variables) {
  if (condition.kind == Operation::Not) return;
  const std::vector<Expression>& sides = condition.operands;
  for (const Expression& side : sides) mark_zero_dims(side, variables);
  if (condition.kind < Operation::Less || condition.kind > Operation::In) return;
  const Expression& dim = condition.kind == Operation::In ? sides[0] : sides[1];
  const bool has_lower_limit = std::ranges::any_of(sides, [&](const Expression& side) {
    return side.kind == Operation::Constant &&
           side.number == (condition.kind == Operation::Less ? -1 : 0);
  });
  if (dim.kind == Operation::Variable && has_lower_limit)
    variables[dim.variable].may_be_zero = true;
}

/// Adds the clauses that the sizes imply, and fails at the first tensor for which they cannot hold.
void add_size_clauses(Signature& signature, const SourceReader& in) {
  const auto require = [&](const Expression& size, const TensorDeclaration& tensor, int least) {
    if (size.kind == Operation::Constant && size.number == 0 && &size != &tensor.limit) return;
    for (int v = 0; v < std::ssize(signature.variables) && least == 0; ++v) {
      if (signature.variables[v].may_be_zero && size.mentions(v)) least = -1;
    }
    signature.clauses.push_back({Operation::Less, {Expression::constant(least), size}});
    if (!smallest_sizes(signature)) {
      in.fail_at(tensor.column, "no dims make all the sizes of this tensor at least 1. Check them");
    }
  };
  for (const auto* tensors : {&signature.inputs, &signature.outputs}) {
    for (const TensorDeclaration& tensor : *tensors) {
      for (const Expression& size : tensor.sizes) require(size, tensor, 0);
      if (tensor.content == Content::Offsets) require(tensor.sizes.front(), tensor, 1);
      if (!tensor.has_positions()) continue;
      require(tensor.limit, tensor, 0);
      const double most =
          range_of_integers(*tensor.dtype).high + (tensor.content == Content::Indices ? 1 : 0);
      signature.clauses.push_back(
          {Operation::LessOrEqual, {tensor.limit, Expression::constant(most)}});
      if (tensor.content == Content::Indices) signature.clauses.push_back(tensor.limit);
    }
  }
}

Expression parse_where(const Signature& signature, const std::string& op, SourceReader& in) {
  return parse_condition(in, [&](const std::string& name, std::size_t column) {
    if (name.starts_with('"')) return resolve_quoted({op, signature.parameters}, name, in, column);
    if (const auto found = signature.resolve(name)) return *found;
    std::vector<std::string> names = signature.names();
    if (name.find('.') == std::string::npos) {
      std::erase_if(names,
                    [](const std::string& each) { return each.find('.') != std::string::npos; });
    }
    in.fail_at(column, unknown_name_message("name", name, names));
  });
}

}  // namespace

int Signature::find_variable(std::string_view name) const {
  const auto found = std::ranges::find(variables, name, &Variable::name);
  return found == variables.end() ? -1 : static_cast<int>(found - variables.begin());
}

const TensorDeclaration* Signature::find_input(std::string_view name) const {
  const auto found = std::ranges::find(inputs, name, &TensorDeclaration::name);
  return found == inputs.end() ? nullptr : &*found;
}

std::vector<std::string> Signature::names() const {
  std::vector<std::string> all;
  std::ranges::transform(variables, std::back_inserter(all), &Variable::name);
  for (const TensorDeclaration& input : inputs) {
    all.insert(all.end(), {input.name + ".rank", input.name + ".numel"});
  }
  return all;
}

std::optional<Expression> Signature::resolve(const std::string& name) const {
  if (const int variable = find_variable(name); variable >= 0) return Expression::named(variable);
  for (const TensorDeclaration& input : inputs) {
    Expression made = Expression::constant(1);
    if (name == input.name + ".numel") {
      for (const Expression& size : input.sizes) made = {Operation::Multiply, {made, size}};
    } else if (name == input.name + ".rank") {
      made.number = static_cast<double>(input.sizes.size());
      if (input.batch_position >= 0) {
        --made.number;
        made = {Operation::Add,
                {made, Expression::named(input.sizes[input.batch_position].variable + 1)}};
      }
    } else {
      continue;
    }
    if (!input.is_optional) return made;
    return Expression{Operation::Multiply, {made, Expression::named(find_variable(input.name))}};
  }
  return std::nullopt;
}

Signature parse_signature(const std::string& op, const std::string& text,
                          const std::string& where) {
  SourceReader in("the signature of " + op, text);
  Signature signature = parse_declarations(in);
  check_tensors(signature, in);
  check_variables(signature, in);
  find_dim_sources(signature, in);
  for (const TensorDeclaration& input : signature.inputs) {
    if (input.is_optional) signature.variables.push_back({input.name, Variable::Kind::Presence});
  }

  signature.where = where;
  SourceReader limits("the `where` of " + op, where);
  const Expression condition = limits.at_end() ? Expression() : parse_where(signature, op, limits);
  mark_zero_dims(condition, signature.variables);
  add_size_clauses(signature, in);
  for (const Expression& clause : condition.clauses()) {
    signature.clauses.push_back(clause);
    if (smallest_sizes(signature)) continue;
    limits.fail_at(clause.column,
                   "no sizes meet this limit, given the signature and the limits before it. Loosen "
                   "one of them. A dim is at least 1, unless a limit such as d >= 0 lets it be 0");
  }
  return signature;
}

}  // namespace assay::ops::declared
