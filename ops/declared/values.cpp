#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/bounds/error_model.hpp"
#include "harness/draw/values.hpp"
#include "ops/declared/declared_op.hpp"
#include "system/text.hpp"

// Every function here makes its draws in a fixed order: in separate statements, or within braces.
namespace assay::ops::declared {
namespace {

using Steps = std::vector<PatternStep>;

/// Data that is hard for rounding, but far from overflow and underflow in f32.
Steps draw_ordinary(Draw& draw, const Operand& operand) {
  const double seed = draw.seed();
  const double sign = draw.percent(50) ? 1 : -1;
  const auto count = static_cast<double>(std::max<std::int64_t>(operand.numel(), 1));
  const auto row = static_cast<double>(
      operand.sizes.empty() ? 1 : std::max<std::int64_t>(*(operand.sizes.end() - 1), 1));
  const double widest = std::min(format_of(operand.dtype).max_exponent - 3, 20);
  switch (draw.weighted({24, 14, 8, 12, 8, 5, 4, 7, 4, 4, 3, 7})) {
    case 0: return {{"normal", {seed, 0, 1}}};
    case 1:
      return {{"normal", {seed, 0, draw.one_of({1e-5, 1e-4, 1e-3, 0.02, 0.1, 4.0, 10.0, 100.0})}}};
    case 2: return draw_whole_numbers(draw).steps;
    case 3: {
      const double scale = sign * draw.one_of({1.0, 1.0, 0.01, 100.0});
      return {{"uniform", {seed, scale / 2, scale}}};
    }
    case 4: return {{"normal", {seed, sign * draw.one_of({3.0, 30.0, 100.0, 1000.0}), 1}}};
    case 5: return {{"pick", {seed, -1.5, 0.25, draw.one_of({3.0, 0.0})}}};
    case 6: return {{"const", {draw.one_of({0.0, 0.1, -0.7, 1.0 / 3, 50.0})}}};
    case 7: {
      const double exponent = std::min(widest, draw.one_of({4.0, 10.0, 20.0}));
      return {{"spread", {seed, -exponent, exponent}}};
    }
    case 8: return {{"ramp", {-sign, sign * draw.one_of({2.0, 8.0, 200.0}) / count}}};
    case 9:
      // With few nonzero terms, even a long sum has a tight bound.
      return {{"normal", {seed, 0, 1}},
              {"sprinkle", {draw.seed(), std::max(0.5, 1 - draw.between(2, 40) / row), 0}}};
    case 10: return {{"normal", {seed, 0, 1}}, {"shift", {draw.seed(), row, 300}}};
    default: return {{"uniform", {seed, -8, 8}}};
  }
}

Steps draw_floats(Draw& draw, const Operand& operand) {
  Steps steps = draw_ordinary(draw, operand);
  if (draw.percent(12) && operand.numel() > 0) {
    const auto position =
        draw.one_of<std::int64_t>({0, -1, -1, draw.between(0, operand.numel() - 1)});
    steps.push_back(
        {"put", {static_cast<double>(position), draw.one_of({0.0, 20.0, 90.0, -90.0})}});
  }
  return steps;
}

Steps draw_positive(Draw& draw, DType dtype) {
  const double seed = draw.seed();
  // Smaller numbers would round to zero.
  const double least = std::max(format_of(dtype).smallest_normal(), 1e-11);
  const double scale =
      std::max(draw.one_of({1.0, 1.0, 1.0, 1e-10, 1e-6, 1e-3, 0.05, 100.0}), 4 * least);
  switch (draw.weighted({5, 3, 1, 1})) {
    case 0: return {{"uniform", {seed, scale / 4, 2 * scale}}};
    case 1: return {{"uniform", {seed, std::max(scale / 1000, least), scale}}};
    case 2: return {{"const", {scale}}};
    default: return {{"pick", {seed, least, std::max(1e-3, least), 0.3, 1, 7, 250}}};
  }
}

Steps draw_bounded(Draw& draw, Range bounds, DType dtype) {
  const double seed = draw.seed();
  const auto [low, high] = bounds;
  const double middle = is_float(dtype) ? low / 2 + high / 2 : std::floor(low / 2 + high / 2);
  const char* const evenly = is_float(dtype) ? "uniform" : "ints";
  switch (draw.weighted({12, 2, 2, 2, 1})) {
    case 0: return {{evenly, {seed, low, high}}};
    case 1: return {{evenly, {seed, middle, high}}};
    case 2: return {{evenly, {seed, low, middle}}};
    case 3: return {{"pick", {seed, low, middle, high}}};
    default: return {{"const", {draw.one_of({low, middle, high})}}};
  }
}

/// The range of an integer input that states none. Products of wide ones must not overflow.
Range integer_bounds(const TensorDeclaration& input, DType dtype) {
  const Range possible = range_of_integers(dtype);
  return {input.content == Content::Positive ? 1 : std::max(possible.low, -1000.0),
          std::min(possible.high, 1000.0)};
}

Values plain_values(const TensorDeclaration& input, DType dtype, double seed) {
  // A hook takes its seed from the first value.
  if (input.has_hook) return {.steps = {{"const", {std::fmod(seed, 128)}}}, .derived = true};
  if (input.content == Content::Indices) return {.steps = {{"index", {seed}}}};
  if (input.content == Content::Offsets) return {.steps = {{"ragged", {seed, 0, 1}}}};
  if (input.content == Content::Probabilities)
    return {.steps = {{"uniform", {seed, 0, 1}}}, .derived = true};
  if (input.content == Content::Bounded || !is_float(dtype)) {
    const Range bounds =
        input.content == Content::Bounded ? input.bounds : integer_bounds(input, dtype);
    return {.steps = {{is_float(dtype) ? "uniform" : "ints", {seed, bounds.low, bounds.high}}}};
  }
  if (input.content == Content::Positive) return {.steps = {{"uniform", {seed, 0.25, 2}}}};
  return {.steps = {{"normal", {seed, 0, 1}}}};
}

/// Turns the values along the last dim into shares of their sum.
void normalise(const OutputView& view) {
  const std::int64_t length = view.rank() == 0 ? 1 : view.sizes[view.rank() - 1];
  const auto weight_at = [&](std::int64_t i) {
    const double weight = std::abs(real_at(view, i));
    return std::isfinite(weight) ? weight : 0;
  };
  for (std::int64_t start = 0; start < view.numel(); start += length) {
    double total = 0;
    for (std::int64_t i = start; i < start + length; ++i) total += weight_at(i);
    for (std::int64_t i = start; i < start + length; ++i) {
      set_real(view, i, total > 0 ? weight_at(i) / total : 1 / static_cast<double>(length));
    }
  }
}

double rounded(DType dtype, double value) {
  if (!is_float(dtype)) return value;
  const OwnedTensor element = allocate_tensor({dtype, {}});
  set_real(element.view, 0, value);
  return real_at(element.view, 0);
}

bool holds_only_its_values(const TensorDeclaration& input, const TensorView& view) {
  Range bounds{0, 1};
  if (input.content == Content::Positive) {
    bounds = {std::numeric_limits<double>::denorm_min(), std::numeric_limits<double>::max()};
  } else if (input.content == Content::Bounded) {
    bounds = {rounded(view.dtype, input.bounds.low), rounded(view.dtype, input.bounds.high)};
  } else if (input.content != Content::Probabilities) {
    return true;
  }
  bool holds = true;
  for_each_element(view, [&](const void* element) {
    const double value = load_real(view.dtype, element);
    holds = holds && bounds.low <= value && value <= bounds.high;
  });
  return holds;
}

void validate_positions(const TensorDeclaration& input, const TensorView& view, const Sizes& sizes,
                        std::int64_t limit) {
  const auto extra =
      input.extra ? std::optional(input.extra->evaluate(sizes.values).low) : std::nullopt;
  std::int64_t position = 0, previous = 0;
  for_each_element(view, [&](const void* element) {
    const std::int64_t value = load_integer(view.dtype, element);
    const bool is_valid = input.content == Content::Indices
                              ? (value >= 0 && value < limit) || static_cast<double>(value) == extra
                              : value >= previous && value <= (position == 0 ? 0 : limit) &&
                                    (position + 1 < view.numel() || value == limit);
    if (!is_valid) {
      throw InvalidArgument(input.name, fmt::format(" has {} at position {}, which does not fit {}",
                                                    value, position, input.text));
    }
    previous = value;
    ++position;
  });
}

}  // namespace

Values DeclaredOp::draw_input(Draw& draw, const TensorDeclaration& input, const Operand& operand,
                              const Sizes& sizes, Mix mix) {
  Values values = plain_values(input, operand.dtype, draw.seed());
  if (operand.numel() == 0) return {};
  if (input.has_hook || (mix == Mix::Plain && !input.extra)) return values;
  if (input.content == Content::Indices) {
    values = draw_indices(draw);
    if (input.extra && draw.percent(60))
      values.steps.push_back(
          {"sprinkle",
           {draw.seed(), draw.one_of({0.1, 0.3, 0.9}), input.extra->evaluate(sizes.values).low}});
  } else if (input.content == Content::Offsets) {
    values.steps =
        draw.percent(20)
            ? Steps{{"even", {}}}
            : Steps{{"ragged", {draw.seed(), draw.one_of({0.0, 0.3}), draw.one_of({1.0, 4.0})}}};
  } else if (input.content == Content::Probabilities) {
    if (draw.percent(40)) values.steps = {{"spread", {draw.seed(), -12, 0}}};
    if (draw.percent(30)) values.steps.push_back({"sprinkle", {draw.seed(), 0.6, 0}});
  } else if (input.content == Content::Bounded) {
    values.steps = draw_bounded(draw, input.bounds, operand.dtype);
  } else if (!is_float(operand.dtype)) {
    values.steps = draw_bounded(draw, integer_bounds(input, operand.dtype), operand.dtype);
  } else if (input.content == Content::Positive) {
    values.steps = draw_positive(draw, operand.dtype);
  } else if (mix == Mix::Extreme && draw.percent(60)) {
    values = draw_values(draw, operand.view().type(), Role::Logits,
                         geometry_along(operand.sizes, std::max(operand.sizes.size() - 1, 0)));
  } else {
    values.steps = draw_floats(draw, operand);
    if (mix == Mix::Extreme && draw.percent(50)) {
      constexpr double kInfinity = std::numeric_limits<double>::infinity();
      const auto position = static_cast<double>(draw.between(0, operand.numel() - 1));
      values.steps.push_back(
          {"put", {position, draw.one_of({std::nan(""), std::nan(""), kInfinity, -kInfinity})}});
    }
  }
  return values;
}

Case DeclaredOp::plain_case(const Sizes& sizes, DType dtype) const {
  Case test_case = empty_case(*this);
  add_arguments(signature_, sizes, dtype, test_case);
  double seed = 0;
  for (Operand& operand : test_case.inputs) {
    operand.values = plain_values(*signature_.find_input(operand.name), operand.dtype, ++seed);
  }
  test_case.outputs = default_outputs(test_case);
  return test_case;
}

std::vector<PatternStep> DeclaredOp::tight_values(const Case& test_case, std::size_t input) const {
  const TensorDeclaration& declared = *signature_.find_input(test_case.inputs[input].name);
  return declared.content == Content::Any && !declared.has_hook ? Op::tight_values(test_case, input)
                                                                : Steps();
}

void DeclaredOp::validate_values(const Call& call) const {
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const TensorDeclaration& input = *signature_.find_input(call.test_case->inputs[i].name);
    if (!input.has_positions()) continue;
    validate_positions(input, call.inputs[i], sizes_of(signature_, *call.test_case),
                       index_ranges(*call.test_case, i).front().limit);
  }
}

std::optional<std::string> DeclaredOp::why_outside_limits(const Call& call) const {
  if (!sizes_of(signature_, *call.test_case).meet(signature_)) {
    return fmt::format("{} takes only sizes of at least 1{}", name,
                       signature_.where.empty() ? "" : ", where " + signature_.where);
  }
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const TensorDeclaration& input = *signature_.find_input(call.test_case->inputs[i].name);
    if (!holds_only_its_values(input, call.inputs[i])) return "a value does not fit " + input.text;
  }
  return std::nullopt;
}

void DeclaredOp::derive_input(const Call& call, std::size_t input, const OutputView& view) const {
  const TensorDeclaration& declared = *signature_.find_input(call.test_case->inputs[input].name);
  if (!declared.has_hook) return normalise(view);
  output_types(call);
  if (view.numel() == 0 || !sizes_of(signature_, *call.test_case).meet(signature_)) return;

  const std::string source =
      fmt::format("{} {} {}", declared.name, to_string(view.sizes), real_at(view, 0));
  const auto answer = run_python(
      call, {{"action", "make"}, {"input", declared.name}, {"seed", stable_hash(source) >> 32U}},
      &declared);
  const OutputView& made = answer.tensors.at(0).view;
  for (std::int64_t i = 0; i < view.numel(); ++i) copy_element(made, i, view, i);
  std::string problem =
      holds_only_its_values(declared, view) ? "" : "a value does not fit " + declared.text;
  try {
    if (declared.has_positions()) {
      validate_positions(declared, view, sizes_of(signature_, *call.test_case),
                         index_ranges(*call.test_case, input).front().limit);
    }
  } catch (const InvalidArgument& error) {
    problem = error.what();
  }
  if (!problem.empty()) fail(call, &declared, "gave bad values: " + problem);
}

}  // namespace assay::ops::declared
