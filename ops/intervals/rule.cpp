#include "ops/intervals/rule.hpp"

#include <numeric>

#include "ops/intervals/dispatcher.hpp"
#include "ops/intervals/interpreter.hpp"

namespace assay::intervals {
namespace {

Arithmetic arithmetic_for(const ElementType& result, const Settings& settings) {
  if (!result.is_float()) return {.largest = kInfinity};
  const bool is_f64 = settings.case_dtype == DType::F64 && result.bytes == 8;
  const double smallest_normal = is_f64 ? 0x1p-1022 : 0x1p-126;
  // Each rounding counts twice. In f64 it counts twice more, for the evaluator's own.
  return {.u = is_f64 ? 4 * 0x1p-53 : 2 * 0x1p-24,
          .underflow = smallest_normal * (settings.ftz ? 1 : (is_f64 ? 0x1p-51 : 0x1p-23)),
          .smallest_normal = smallest_normal,
          .largest = is_f64 ? std::numeric_limits<double>::max() : 0x1.fffffep127,
          .is_f64 = is_f64,
          .ftz = settings.ftz,
          .fast_math = settings.fast_math && !is_f64};
}

const TensorRef* first_defined(const std::vector<TensorRef>& results) {
  const auto found = std::ranges::find_if(results, [](const auto& r) { return r.storage >= 0; });
  static const TensorRef kNone{.type = &element_type("bool")};
  return found == results.end() ? &kNone : &*found;
}

/// Gives ends to the result of an op without a rule. `in_f32` is what PyTorch gets in f32, which
/// shows whether the op is badly conditioned.
void estimate_error(const Array& result, const std::vector<double>& in_f32,
                    const Arithmetic& model) {
  double squares = 0;
  double observed = 0;
  for (std::int64_t i = 0; i < result.count(); ++i) {
    const double value = result.at_offset(i).value;
    if (!std::isfinite(value)) continue;
    squares += value * value;
    if (std::isfinite(in_f32[i])) observed = std::max(observed, std::abs(in_f32[i] - value));
  }
  const double rms = std::sqrt(squares / std::max<double>(result.count(), 1));
  for (Interval& x : result.elements()) {
    if (!(std::abs(x.value) <= model.largest)) continue;
    const double error = model.function_error() * (std::abs(x.value) + rms) + observed;
    x = pad(point(x.value), Interpreter::kNoiseGain * error + model.smallest_normal);
  }
}

}  // namespace

Call::Call(const Instruction& instruction, Interpreter& interpreter)
    : instruction(instruction),
      settings(interpreter.settings()),
      interpreter_(interpreter),
      result_(first_defined(instruction.results)) {
  arithmetic = arithmetic_for(type(), settings);
}

Shape Call::integers(std::string_view name) const {
  const Argument& argument = instruction[name];
  if (argument.kind == Argument::Kind::Integer) return {argument.integer};
  Shape result;
  for (const Argument& item : argument.items) result.push_back(item.integer);
  return result;
}

Shape Call::reduced_dims() const {
  Shape dims = integers("dim");
  if (dims.empty()) {
    dims.resize(instruction["self"].tensor.layout.rank());
    std::iota(dims.begin(), dims.end(), 0);
  }
  return dims;
}

Array Call::stored(const Argument& argument) const {
  if (argument.is_tensor()) return interpreter_.load(argument.tensor);
  if (argument.kind == Argument::Kind::None) throw NotCovered();
  const double x = argument.number;
  if (argument.radius > 0) return Array::filled({}, {x, x - argument.radius, x + argument.radius});
  const bool is_integer = argument.kind != Argument::Kind::Float && !type().is_float();
  if (is_integer || static_cast<float>(x) == x) return Array::filled({}, point(x));
  // A kernel may compute such a constant itself, as 1 / sqrtf(d).
  const Arithmetic model =
      arithmetic_for(type().is_float() ? type() : element_type("float64"), settings);
  return Array::filled({}, model.round(point(x), 1));
}

Array Call::read(const Argument& argument) const {
  const Array array = stored(argument);
  const ElementType* type = argument.tensor.type;
  return type != nullptr && type->is_narrow() ? rounded(array, *type) : array;
}

Array Call::pass(const Argument& argument) const {
  return argument.tensor.type == &type() ? stored(argument) : read(argument);
}

Array Call::rounded(const Array& array, const ElementType& type) const {
  if (array.buffer->exact_in == &type) return array;
  const double flushed = settings.ftz && type.min_exponent == -126 ? 0x1p-126 : 0;
  return sampled(array.map([&](Interval x) {
    x = maybe_rounded(x, type);
    return std::min(std::abs(x.low), std::abs(x.high)) < flushed ? hull(x, point(0)) : x;
  }));
}

Array Call::sampled(const Array& array) const { return interpreter_.pick_points(array); }

void Call::leave_open(std::string reason) const { interpreter_.leave_open(std::move(reason)); }

const Rule* find_rule(std::string_view op) {
  static const RuleTable kRules = [] {
    RuleTable rules;
    add_elementwise_rules(rules);
    add_indexing_rules(rules);
    add_movement_rules(rules);
    add_product_rules(rules);
    add_reduction_rules(rules);
    add_selection_rules(rules);
    add_softmax_rules(rules);
    return rules;
  }();
  const auto found = kRules.find(op);
  return found == kRules.end() ? nullptr : &found->second;
}

Results run_without_rule(const Call& call, bool is_sampling) {
  bool is_exact = true;
  std::map<const Argument*, Numbers> operands;
  const auto run_in = [&](const char* float_type) -> std::vector<Numbers> {
    try {
      return dispatch(call.instruction, [&](const Argument& argument) {
        const ElementType& type = *argument.tensor.type;
        if (!operands.contains(&argument)) {
          const Array array = call.read(argument);
          array.for_each([&](const Interval& x) { is_exact = is_exact && x.is_point(); });
          operands[&argument] = values_of(type.is_float() ? call.sampled(array) : array);
        }
        Numbers operand = operands[&argument];
        operand.type = type.is_float() ? &element_type(float_type) : &type;
        return operand;
      });
    } catch (const std::runtime_error&) {
      // An op that was registered in Python, or one with no such kernel, gives no values.
      return {};
    }
  };
  const std::vector<Numbers> wide = run_in("float64");
  const std::vector<Numbers> narrow =
      is_sampling && !call.arithmetic.is_f64 ? run_in("float32") : std::vector<Numbers>();
  Results results;
  for (const TensorRef& tensor : call.instruction.results) {
    const std::size_t k = results.size();
    const Array& result = results.emplace_back(Array::filled(tensor.layout.sizes, unknown(kNaN)));
    if (tensor.storage < 0 || k >= wide.size() || wide[k].sizes != result.sizes()) continue;
    const bool is_certain = is_exact && !call.type().is_float() && !tensor.type->is_float();
    std::ranges::transform(wide[k].values, result.elements().begin(), is_certain ? point : unknown);
    if (!is_sampling || !tensor.type->is_float()) continue;
    const bool has_narrow = k < narrow.size() && narrow[k].sizes == result.sizes();
    estimate_error(result, (has_narrow ? narrow : wide)[k].values, call.arithmetic);
  }
  return results;
}

}  // namespace assay::intervals
