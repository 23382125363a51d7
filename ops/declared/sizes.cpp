#include "ops/declared/sizes.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "assay/error.hpp"
#include "harness/limits/case_filter.hpp"
#include "harness/op/op.hpp"

namespace assay::ops::declared {
namespace {

constexpr double kLargestDim = 0x1p32;
constexpr int kLargestBatchRank = 4;
constexpr int kMostOptionTries = 256;

[[noreturn]] void throw_mismatch(const Operand& operand, const TensorDeclaration& input,
                                 const std::string& detail = "") {
  throw InvalidArgument(input.name, fmt::format(" has the sizes {}, which do not fit {}{}",
                                                to_string(operand.sizes), input.text, detail));
}

/// How many more dims the operand has than its declaration has entries.
int extra_rank(const TensorDeclaration& input, const Operand& operand) {
  const int extra = operand.sizes.size() - static_cast<int>(input.sizes.size());
  if (input.batch_position >= 0 ? extra < -1 : extra != 0) throw_mismatch(operand, input);
  return extra;
}

void read_dim(const DimSource& source, const TensorDeclaration& input, const Operand& operand,
              Sizes& sizes) {
  const int extra = extra_rank(input, operand);
  if (source.entry == input.batch_position) {
    return sizes.set_batch(source.variable,
                           Dims(std::span(operand.sizes.begin() + source.entry, extra + 1)));
  }
  const auto size_at = [&](double value) {
    sizes.values[source.variable] = Range::of(value);
    return input.sizes[source.entry].evaluate(sizes.values).low;
  };
  const auto given = static_cast<double>(
      operand.sizes[source.entry + (source.entry > input.batch_position ? extra : 0)]);
  const double start = size_at(0), slope = size_at(1) - start;
  if (!std::isfinite(slope)) throw_mismatch(operand, input);
  if (slope != 0) sizes.values[source.variable] = Range::of(std::floor((given - start) / slope));
}

/// The options of `variable` as ranges. An optional tensor is first taken to be given.
std::vector<Range> choices_of(const Variable& variable) {
  if (variable.kind == Variable::Kind::Presence) return {Range::of(1), Range::of(0)};
  std::vector<Range> choices;
  std::ranges::transform(variable.values, std::back_inserter(choices), range_of);
  return choices;
}

std::optional<Sizes> try_options(const Signature& signature, Sizes& wanted, std::size_t next,
                                 std::span<const int> first, int& tries) {
  if (next == signature.variables.size()) {
    ++tries;
    return nearest_sizes(signature, wanted, first);
  }
  const std::vector<Range> choices = choices_of(signature.variables[next]);
  if (choices.empty()) return try_options(signature, wanted, next + 1, first, tries);
  const Range open = wanted.values[next];
  for (const Range choice : choices) {
    wanted.values[next] = choice;
    Sizes decided = open_sizes(signature);
    for (std::size_t v = 0; v <= next; ++v) {
      if (!choices_of(signature.variables[v]).empty()) decided.values[v] = wanted.values[v];
    }
    if (tries >= kMostOptionTries || !solve_nearest(signature.clauses, decided.values, {}))
      continue;
    if (auto found = try_options(signature, wanted, next + 1, first, tries)) return found;
  }
  wanted.values[next] = open;
  return std::nullopt;
}

}  // namespace

void Sizes::set_batch(int variable, const Dims& dims) {
  batches[variable] = dims;
  values[variable] = Range::of(static_cast<double>(product(dims)));
  values[variable + 1] = Range::of(dims.size());
}

std::int64_t Sizes::evaluate(const Expression& size) const {
  const Range value = size.evaluate(values);
  if (!value.is_point() || value.low < 0 || value.low > 0x1p53 ||
      value.low != std::trunc(value.low)) {
    throw InvalidArgument("a size", " of the signature is negative, too large or no whole number");
  }
  return static_cast<std::int64_t>(value.low);
}

Dims Sizes::shape_of(const TensorDeclaration& tensor) const {
  if (tensor.present_if >= 0 && (*this)[tensor.present_if] == 0) return {0};
  Dims shape;
  for (int entry = 0; entry < std::ssize(tensor.sizes); ++entry) {
    const Expression& size = tensor.sizes[entry];
    for (const std::int64_t extent :
         entry == tensor.batch_position ? batches[size.variable] : Dims{evaluate(size)}) {
      shape.push_back(extent);
    }
  }
  return shape;
}

bool Sizes::meet(const Signature& signature) const {
  for (std::size_t v = 0; v < values.size(); ++v) {
    const Variable& variable = signature.variables[v];
    if (variable.is_size() && values[v].low < (variable.may_be_zero ? 0 : 1)) return false;
  }
  return std::ranges::all_of(signature.clauses, [&](const Expression& clause) {
    return clause.evaluate(values).is_true();
  });
}

Sizes open_sizes(const Signature& signature) {
  Sizes sizes{.batches = std::vector<Dims>(signature.variables.size())};
  for (const Variable& variable : signature.variables) {
    sizes.values.push_back(variable.is_size() ? Range{variable.may_be_zero ? 0.0 : 1.0, kLargestDim}
                           : variable.kind == Variable::Kind::BatchRank
                               ? Range{0, kLargestBatchRank}
                               : Range{});
  }
  return sizes;
}

Sizes sizes_of(const Signature& signature, const Case& test_case) {
  Sizes sizes = open_sizes(signature);
  for (std::size_t v = 0; v < signature.variables.size(); ++v) {
    const Variable& variable = signature.variables[v];
    if (variable.is_stated) sizes.values[v] = range_of(test_case.option_value(variable.name));
    if (variable.kind == Variable::Kind::Presence) {
      sizes.values[v] = Range::of(test_case.find(variable.name) != nullptr ? 1 : 0);
    }
  }
  for (const DimSource& source : signature.dim_sources) {
    const TensorDeclaration& input = signature.inputs[source.input];
    read_dim(source, input, *test_case.find(input.name), sizes);
  }
  for (const Operand& operand : test_case.inputs) {
    const TensorDeclaration& input = *signature.find_input(operand.name);
    const Dims shape = sizes.shape_of(input);
    if (shape != operand.sizes)
      throw_mismatch(operand, input, ". With its other dims, that means " + to_string(shape));
  }
  return sizes;
}

std::optional<Sizes> nearest_sizes(const Signature& signature, const Sizes& wanted,
                                   std::span<const int> first) {
  Sizes found = open_sizes(signature);
  std::vector<Expression> all = signature.clauses;
  all.insert(all.end(), signature.extra_clauses.begin(), signature.extra_clauses.end());
  std::vector<Target> targets;
  for (const int v : first) targets.push_back({v, wanted.values[v].low});
  for (int v = 0; v < std::ssize(signature.variables); ++v) {
    const Variable::Kind kind = signature.variables[v].kind;
    if (kind == Variable::Kind::Option || kind == Variable::Kind::Presence) {
      found.values[v] = wanted.values[v];
    } else if (std::ranges::count(first, v) == 0) {
      targets.push_back({v, wanted.values[v].low});
    }
    if (kind != Variable::Kind::Batch) continue;
    // No dims at all have the product 1.
    const Expression is_one{Expression::Kind::In, {Expression::named(v), Expression::constant(1)}};
    all.push_back({Expression::Kind::Or, {Expression::named(v + 1), is_one}});
  }
  const auto solution = solve_nearest(all, found.values, targets);
  if (!solution) return std::nullopt;
  found.values = *solution;
  for (int v = 0; v < std::ssize(signature.variables); ++v) {
    if (signature.variables[v].kind != Variable::Kind::Batch) continue;
    Dims& dims = found.batches[v] = wanted.batches[v];
    if (product(dims) == found[v] && dims.size() == found[v + 1]) continue;
    dims = {};
    for (std::int64_t left = found[v + 1]; left > 0; --left)
      dims.push_back(left == 1 ? found[v] : 1);
  }
  return found.meet(signature) ? std::optional(found) : std::nullopt;
}

std::optional<Sizes> smallest_sizes(const Signature& signature, std::span<const int> first) {
  Sizes wanted = open_sizes(signature);
  int tries = 0;
  return try_options(signature, wanted, 0, first, tries);
}

void add_arguments(const Signature& signature, const Sizes& sizes, DType dtype, Case& test_case) {
  for (int v = 0; v < std::ssize(signature.variables); ++v) {
    const Variable& variable = signature.variables[v];
    if (!variable.is_stated) continue;
    OptionValue& value = test_case.option_value(variable.name);
    const ParameterKind kind = test_case.op->parameter(variable.name)->kind;
    if (kind == ParameterKind::Int) value = sizes[v];
    if (kind == ParameterKind::Float) value = sizes.values[v].low;
    for (const OptionValue& choice : variable.values) {
      if (range_of(choice).low == sizes.values[v].low) value = choice;
    }
  }
  for (const TensorDeclaration& input : signature.inputs) {
    if (input.is_optional && sizes[signature.find_variable(input.name)] == 0) continue;
    add_input(test_case, dense_operand(test_case.op->parameter(input.name)->name,
                                       {input.dtype.value_or(dtype), sizes.shape_of(input)}));
  }
}

}  // namespace assay::ops::declared
