// Matrix products, convolutions, and linear ops whose weights are not negative.

#include "ops/intervals/dispatcher.hpp"
#include "ops/intervals/rule.hpp"
#include "ops/intervals/rules/scalar.hpp"

namespace assay::intervals {
namespace {

/// The arguments that an op multiplies. Both are empty if it is no product.
std::pair<std::string_view, std::string_view> factor_names(const Instruction& instruction) {
  const std::string& op = instruction.op;
  if (op == "mm" || op == "bmm") return {"self", "mat2"};
  if (op == "convolution") return {"input", "weight"};
  if (op != "convolution_backward") return {};
  // The recorder asks for one gradient at a time.
  return {"grad_output", instruction["output_mask"].items.at(0).integer != 0 ? "weight" : "input"};
}

/// One side of a product.
struct Factor {
  explicit Factor(Array operand) : array(std::move(operand)) {
    array.for_each([&](const Interval& x) {
      is_finite = is_finite && x.is_finite();
      is_exact = is_exact && (x.is_point() || x.is_nan());
      is_whole = is_whole && x.is_whole();
      is_nonnegative = is_nonnegative && x.low >= 0;
    });
  }

  /// `weight` times the magnitude, plus `spread` times the radius. 0 where it is not finite.
  Numbers sizes(double weight, double spread) const {
    return numbers_of(array, [&](const Interval& x) {
      return x.is_finite() ? weight * std::abs(x.value) + spread * x.radius() : 0;
    });
  }

  Numbers not_finite() const {
    return numbers_of(array, [](const Interval& x) { return x.is_finite() ? 0.0 : 1.0; });
  }

  Numbers ones() const { return {array.sizes(), std::vector<double>(array.count(), 1)}; }

  Array array;
  bool is_finite = true;
  bool is_exact = true;
  bool is_whole = true;
  bool is_nonnegative = true;
};

/// With `takes_scale`, a kernel may multiply it by the product's scale first, and round it again.
Factor read_factor(const Call& call, std::string_view name, bool takes_scale) {
  Array array = call.read(name);
  const Settings& settings = call.settings;
  if (!call.type().is_float() || call.arithmetic.is_f64) return Factor(call.sampled(array));
  const bool is_half = settings.case_dtype == DType::F16;
  if (settings.rounded_operands && (is_half || settings.case_dtype == DType::BF16)) {
    const ElementType& type = element_type(is_half ? "float16" : "bfloat16");
    if (call[name].tensor.type != &type) array = call.rounded(array, type);
    if (takes_scale) {
      const double relative = std::ldexp(1, -type.precision);
      array = array.map([&](const Interval& x) { return widen(x, relative, 0); });
    }
  }
  if (settings.tf32 && !call[name].tensor.type->is_narrow()) {
    static const ElementType kTf32{.precision = 11, .min_exponent = -126};
    array = array.map([&](const Interval& x) {
      const bool fits = !takes_scale && x.is_point() && kTf32.round(x.low) == x.low;
      return fits ? x : widen(x, 0x1p-10, 0x1p-136);
    });
  }
  return Factor(call.sampled(array));
}

Results product_rule(const Call& call) {
  const auto [left_name, right_name] = factor_names(call.instruction);
  const std::size_t slot = right_name == "input" ? 1 : 0;
  const auto product = [&](Numbers left, Numbers right) {
    std::vector<Numbers> results = dispatch(call.instruction, [&](const Argument& argument) {
      if (argument.name == left_name) return std::move(left);
      if (argument.name == right_name) return std::move(right);
      const Layout& unused = argument.tensor.layout;
      return Numbers{unused.sizes, std::vector<double>(unused.count())};
    });
    return std::move(results.at(slot).values);
  };
  const Arithmetic& model = call.arithmetic;
  const Factor a = read_factor(call, left_name, call.instruction.scaling == Scaling::ByNumber);
  const Factor b = read_factor(call, right_name, false);
  const double terms =
      call.instruction.terms_in_all + (call.instruction.is_scaled() ? kScalingRoundings : 0);
  const double relative = std::expm1(terms * model.u);

  const std::vector<double> values = product(values_of(a.array), values_of(b.array));
  const std::vector<double> magnitudes = product(a.sizes(1, 1), b.sizes(1, 1));
  // Σ (|a| + ra) (|b| + rb) - Σ |a| |b| is how far the operands' radii can move the sum.
  const std::vector<double> centres =
      a.is_exact && b.is_exact ? std::vector<double>() : product(a.sizes(1, 0), b.sizes(1, 0));
  std::vector<double> specials(values.size());
  if (!a.is_finite) specials = product(a.not_finite(), b.ones());
  if (!b.is_finite) {
    std::ranges::transform(specials, product(a.ones(), b.not_finite()), specials.begin(),
                           std::plus<>());
  }
  // Back ends differ on whether a convolution multiplies its padding by an infinite weight.
  const bool specials_are_certain = a.is_exact && b.is_exact && right_name == "mat2";
  const bool may_be_exact = a.is_whole && b.is_whole;

  const Array result = Array::empty(call.sizes());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    Interval& y = result.at_offset(i) = point(values[i]);
    const double magnitude = magnitudes[i];
    if (magnitude > model.largest || (model.u == 0 && magnitude >= kExactIntegers)) {
      y = unknown(y.value);
    } else if (specials[i] > 0 || !std::isfinite(y.value)) {
      if (!specials_are_certain) y = unknown(y.value);
    } else if (!may_be_exact || magnitude > model.exact_sums() ||
               terms > terms_of_product(call.instruction)) {
      const double moved = centres.empty() ? 0 : std::max(magnitude - centres[i], 0.0);
      const bool is_zero = magnitude == 0 && !model.is_f64;
      y = pad(y, is_zero ? 0 : moved + relative * magnitude + terms * model.underflow);
      if (a.is_nonnegative && b.is_nonnegative) y.low = std::max(y.low, 0.0);
    }
  }
  Results results(call.instruction.results.size());
  results.at(slot) = result;
  return results;
}

/// Each output is a sum of inputs with weights that are fixed and not negative.
Results linear_rule(const Call& call) {
  const std::string_view name = call.has("grad_output") ? "grad_output"
                                : call.has("grad_in")   ? "grad_in"
                                                        : "self";
  const Array operand = call.read(name);
  const auto apply = [&](auto function) {
    std::vector<Numbers> results = dispatch(call.instruction, [&](const Argument& argument) {
      if (argument.name == name) return numbers_of(operand, function);
      const Layout& unused = argument.tensor.layout;
      return Numbers{unused.sizes, std::vector<double>(unused.count())};
    });
    return std::move(results.at(0).values);
  };
  if (!call.type().is_float()) throw NotCovered();
  // A bound on the terms of one output: a window, or how far the op scales each dim.
  double terms = 1;
  const Shape kernel = call.integers("kernel_size");
  if (!kernel.empty()) {
    terms = kernel.size() == 1 ? std::pow(kernel[0], 3) : count_of(kernel);
  } else if (call.has("size")) {
    terms = call.integer("size");
  } else {
    for (std::size_t d = 0; d < call.sizes().size(); ++d) {
      const double in = operand.sizes()[d];
      const double out = call.sizes()[d];
      const bool is_padding = call.has("padding");
      if (in != out)
        terms *= is_padding ? std::abs(in - out) + 1 : std::max(in / out, out / in) + 2;
    }
  }
  const Arithmetic& model = call.arithmetic;
  const double roundings = terms + 4;
  const std::vector<double> values = apply([](const Interval& x) { return x.value; });
  const std::vector<double> lows = apply([](const Interval& x) { return x.low; });
  const std::vector<double> highs = apply([](const Interval& x) { return x.high; });
  const std::vector<double> magnitudes = apply([](const Interval& x) { return x.magnitude(); });
  const std::vector<double> negatives = apply([](const Interval& x) { return x.low < 0 ? 1 : 0; });
  const Array result = Array::empty(call.sizes());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    Interval& y = result.at_offset(i) = {values[i], lows[i], highs[i]};
    if (std::isnan(y.low) != std::isnan(y.high)) y = unknown(y.value);
    if (magnitudes[i] == 0 || !y.is_finite()) continue;
    y = pad(y, roundings * (model.u * magnitudes[i] + model.underflow));
    if (negatives[i] == 0) y.low = std::max(y.low, 0.0);
    if (magnitudes[i] * terms > model.largest) y = unknown(y.value);
  }
  return {result};
}

}  // namespace

std::int64_t terms_of_product(const Instruction& instruction) {
  const auto [left, right] = factor_names(instruction);
  if (left.empty()) return 0;
  if (right == "mat2") return instruction[left].tensor.layout.sizes.back();
  const Layout& weight = instruction["weight"].tensor.layout;
  const bool is_transposed = instruction["transposed"].integer != 0;
  if (right == "input") {
    const Layout& summed = instruction[is_transposed ? "input" : "grad_output"].tensor.layout;
    return summed.count() / std::max<std::int64_t>(summed.sizes[1], 1);
  }
  const bool sums_first_dim = is_transposed != (left == "grad_output");
  const std::int64_t others =
      sums_first_dim ? weight.sizes[1] * instruction["groups"].integer : weight.sizes[0];
  return weight.count() / std::max<std::int64_t>(others, 1);
}

void add_product_rules(RuleTable& rules) {
  for (const char* op : {"mm", "bmm", "convolution", "convolution_backward"}) {
    rules[op] = {Rule::Kind::Rounds, product_rule};
  }
  for (const std::string op :
       {"avg_pool2d", "avg_pool3d", "_adaptive_avg_pool2d", "_adaptive_avg_pool3d"}) {
    rules[op] = rules[op + "_backward"] = {Rule::Kind::Rounds, linear_rule};
  }
  for (const std::string op :
       {"reflection_pad", "replication_pad", "upsample_nearest", "_upsample_nearest_exact"}) {
    for (const char* dims : {"1d", "2d", "3d"}) {
      rules[op + dims + "_backward"] = {Rule::Kind::Rounds, linear_rule};
    }
  }
  rules["col2im"] = rules["unfold_backward"] = {Rule::Kind::Rounds, linear_rule};
}

}  // namespace assay::intervals
