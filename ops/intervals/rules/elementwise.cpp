#include "ops/intervals/rule.hpp"
#include "ops/intervals/rules/functions.hpp"
#include "ops/intervals/rules/scalar.hpp"

namespace assay::intervals {
namespace {

/// The type to which PyTorch converts the operands, if that is narrow.
const ElementType* narrow_common_type(const Call& call) {
  const ElementType* type = &call.type();
  if (type->is_bool()) {
    const Argument& other = call["other"];
    const bool other_decides = other.is_tensor() && call["self"].tensor.layout.rank() == 0;
    type = (other_decides ? other : call["self"]).tensor.type;
  }
  return type != nullptr && type->is_narrow() ? type : nullptr;
}

/// Permits the rounding of an operand that the op converts to a narrow type.
Array promoted(const Call& call, std::string_view name) {
  const Array array = call.read(name);
  const ElementType* common = narrow_common_type(call);
  const bool is_converted = common != nullptr && call[name].tensor.type != common;
  return is_converted ? call.rounded(array, *common) : array;
}

/// A number that multiplies or divides a narrow tensor stays in f32.
Array factor(const Call& call, std::string_view name) {
  return call[name].is_tensor() ? promoted(call, name) : call.read(name);
}

template <class Function>
Array zip(const Shape& sizes, const Array& a, const Array& b, Function function) {
  const Layout left = a.layout.broadcast_to(sizes);
  const Layout right = b.layout.broadcast_to(sizes);
  Array result = Array::empty(sizes);
  Interval* out = result.elements().data();
  for_each_offset<2>({&left, &right}, [&](const auto& at) {
    *out++ = function(a.at_offset(at[0]), b.at_offset(at[1]));
  });
  return result;
}

Results add_or_subtract(const Call& call, bool subtracts) {
  const Arithmetic& model = call.arithmetic;
  Array other = promoted(call, "other");
  if (call.has("alpha") && call["alpha"].number != 1) {
    const Interval alpha = call.read("alpha").at_offset(0);
    other = other.map([&](Interval x) { return multiply(model, x, alpha); });
  }
  const bool is_scaled = call.instruction.is_scaled();
  const bool has_number = !call["self"].is_tensor() || !call["other"].is_tensor();
  const std::int64_t terms = call.instruction.terms_in_all;
  const double roundings = (terms > 2 ? terms - 1 : 0) + (is_scaled ? kScalingRoundings : 0);
  // A partial sum already holds the error of its terms in the whole sum.
  const double self_weight = call["self"].is_partial_sum ? 0 : roundings * model.u;
  const double other_weight = call["other"].is_partial_sum ? 0 : roundings * model.u;
  return {zip(call.sizes(), promoted(call, "self"), other, [&](Interval a, Interval b) {
    if (subtracts) b = negate(b);
    const Interval y = add(model, a, b);
    if (roundings == 0 || !y.is_finite()) return y;
    if (terms <= 2 && (a.is_zero() || b.is_zero())) return y;
    // No kernel expands (1 - mask) * -1e9, and its error would leave all scores unproven.
    if (is_scaled && has_number && y.is_zero()) return y;
    const Interval wide = pad(y, self_weight * a.magnitude() + other_weight * b.magnitude());
    return Interval{y.value, a.low >= 0 && b.low >= 0 ? std::max(wide.low, 0.0) : wide.low,
                    a.high <= 0 && b.high <= 0 ? std::min(wide.high, 0.0) : wide.high};
  })};
}

Results multiply_rule(const Call& call) {
  const Arithmetic& model = call.arithmetic;
  const Array self = factor(call, "self");
  if (call["self"].is_tensor() && call["self"].tensor == call["other"].tensor) {
    return {self.map([&](Interval x) { return square(model, x); })};
  }
  return {zip(call.sizes(), self, factor(call, "other"),
              [&](const Interval& a, const Interval& b) { return multiply(model, a, b); })};
}

Interval whole_quotient(const Arithmetic& model, Interval a, Interval b, bool floors) {
  // The quotient of whole numbers is that of integers, whatever their dtype.
  const Arithmetic exact{.largest = kInfinity};
  return rising(divide(a.is_whole() && b.is_whole() ? exact : model, a, b),
                [&](double x) { return floors ? std::floor(x) : std::trunc(x); });
}

Results divide_rule(const Call& call, std::string_view rounding) {
  return {
      zip(call.sizes(), factor(call, "self"), factor(call, "other"), [&](Interval a, Interval b) {
        if (rounding.empty()) return divide(call.arithmetic, a, b);
        return whole_quotient(call.arithmetic, a, b, rounding == "floor");
      })};
}

Results remainder_rule(const Call& call, bool floors) {
  const Arithmetic& model = call.arithmetic;
  return {zip(call.sizes(), promoted(call, "self"), promoted(call, "other"),
              [&](Interval a, Interval b) {
                const Interval quotient = whole_quotient(model, a, b, floors);
                return add(model, a, negate(multiply(model, quotient, b)));
              })};
}

Results power_rule(const Call& call) {
  if (!call["exponent"].is_tensor() && call["exponent"].number == 2) {
    return {call.read("self").map([&](const Interval& x) { return square(call.arithmetic, x); })};
  }
  return {zip(call.sizes(), factor(call, "self"), promoted(call, "exponent"),
              [&](Interval a, Interval b) { return power(call.arithmetic, a, b); })};
}

/// A comparison with an operand that may be NaN is never surely true.
bool may_be_nan(Interval a, Interval b) { return a.is_unknown() || b.is_unknown(); }

Interval less(Interval a, Interval b) {
  return truth(a.value < b.value, a.high < b.low, a.low < b.high);
}

Interval less_or_equal(Interval a, Interval b) {
  return truth(a.value <= b.value, a.high <= b.low && !may_be_nan(a, b), a.low <= b.high);
}

Interval equal(Interval a, Interval b) {
  return truth(a.value == b.value, a.is_point() && b.is_point() && a.low == b.low,
               a.low <= b.high && b.low <= a.high);
}

Interval both(Interval a, Interval b) { return minimum(is_true(a), is_true(b)); }
Interval either(Interval a, Interval b) { return maximum(is_true(a), is_true(b)); }
Interval differ(Interval a, Interval b) { return is_false(equal(is_true(a), is_true(b))); }

using Binary = Interval (*)(Interval, Interval);
using Unary = Interval (*)(Interval);

Rule binary_rule(Binary function) {
  return {Rule::Kind::Exact, [function](const Call& call) -> Results {
            return {zip(call.sizes(), promoted(call, "self"), promoted(call, "other"), function)};
          }};
}

Rule unary_rule(Unary function) {
  return {Rule::Kind::Exact,
          [function](const Call& call) -> Results { return {call.read("self").map(function)}; }};
}

/// For a function that commutes with rounding.
Rule passing_rule(Unary function) {
  return {Rule::Kind::Exact,
          [function](const Call& call) -> Results { return {call.pass("self").map(function)}; }};
}

Rule extremum_rule(Binary function) {
  return {Rule::Kind::Exact, [function](const Call& call) -> Results {
            return {zip(call.sizes(), call.pass("self"), call.pass("other"), function)};
          }};
}

Rule bitwise_rule(std::int64_t (*on_integers)(std::int64_t, std::int64_t), Binary on_bools) {
  return {Rule::Kind::Rounds, [=](const Call& call) -> Results {
            return {zip(call.sizes(), call.read("self"), call.read("other"),
                        [&](Interval a, Interval b) {
                          if (call.type().is_bool() && on_bools != nullptr) return on_bools(a, b);
                          if (!(std::abs(a.value) + std::abs(b.value) < 0x1p62))
                            return unknown(kNaN);
                          const auto y = static_cast<double>(on_integers(a.value, b.value));
                          return a.is_point() && b.is_point() ? point(y) : unknown(y);
                        })};
          }};
}

Results clamp_rule(const Call& call) {
  Array result = call.pass("self");
  if (call.has("min")) result = zip(call.sizes(), result, call.pass("min"), maximum);
  if (call.has("max")) result = zip(call.sizes(), result, call.pass("max"), minimum);
  return {result};
}

Results select(const Call& call, const Array& condition, const Array& yes, const Array& no) {
  const Layout tests = condition.layout.broadcast_to(call.sizes());
  const Layout first = yes.layout.broadcast_to(call.sizes());
  const Layout second = no.layout.broadcast_to(call.sizes());
  Array result = Array::empty(call.sizes());
  Interval* out = result.elements().data();
  for_each_offset<3>({&tests, &first, &second}, [&](const auto& at) {
    const Interval& test = condition.at_offset(at[0]);
    Interval taken = yes.at_offset(at[1]);
    Interval other = no.at_offset(at[2]);
    if (test.value == 0) std::swap(taken, other);
    *out++ = test.is_point() ? taken : hull(taken, other);
  });
  return {result};
}

Interval sign(Interval x) {
  if (x.is_nan()) return unknown(0);
  return rising(x, [](double end) { return end > 0 ? 1.0 : (end < 0 ? -1.0 : 0.0); });
}

/// Intervals do not track the sign of a zero or a NaN, so either may have both signs.
Interval copy_sign(Interval x, Interval from) {
  const Interval y = std::signbit(from.value) ? negate(absolute(x)) : absolute(x);
  return from.low > 0 || from.high < 0 ? y : hull(y, negate(y));
}

Interval is_infinite(Interval x) {
  return truth(std::isinf(x.value), x.is_point() && !x.is_finite(), !x.is_finite() && !x.is_nan());
}

template <double (*kFunction)(double)>
Interval stepwise(Interval x) {
  return rising(x, kFunction);
}

void add_comparisons(RuleTable& rules) {
  rules["lt"] = binary_rule(less);
  rules["le"] = binary_rule(less_or_equal);
  rules["gt"] = binary_rule([](Interval a, Interval b) { return less(b, a); });
  rules["ge"] = binary_rule([](Interval a, Interval b) { return less_or_equal(b, a); });
  rules["eq"] = binary_rule(equal);
  rules["ne"] = binary_rule([](Interval a, Interval b) { return is_false(equal(a, b)); });
  rules["logical_and"] = binary_rule(both);
  rules["logical_or"] = binary_rule(either);
  rules["logical_xor"] = binary_rule(differ);
  rules["logical_not"] = unary_rule(is_false);
  rules["isinf"] = unary_rule(is_infinite);
  rules["isnan"] = unary_rule([](Interval x) {
    return truth(std::isnan(x.value), x.is_nan(), x.is_nan() || x.is_unknown());
  });
  rules["where"] = {Rule::Kind::Exact, [](const Call& c) {
                      return select(c, c.read("condition"), c.pass("self"), c.pass("other"));
                    }};
  rules["masked_fill"] = {Rule::Kind::Exact, [](const Call& c) {
                            return select(c, c.read("mask"), c.pass("value"), c.pass("self"));
                          }};
}

void add_bitwise(RuleTable& rules) {
  using I = std::int64_t;
  rules["bitwise_and"] = bitwise_rule([](I a, I b) { return a & b; }, both);
  rules["bitwise_or"] = bitwise_rule([](I a, I b) { return a | b; }, either);
  rules["bitwise_xor"] = bitwise_rule([](I a, I b) { return a ^ b; }, differ);
  rules["bitwise_left_shift"] = rules["__lshift__"] =
      bitwise_rule([](I a, I b) { return b < 0 || b > 63 ? 0 : a << b; }, nullptr);
  rules["bitwise_right_shift"] = rules["__rshift__"] =
      bitwise_rule([](I a, I b) { return a >> (b < 0 || b > 63 ? 63 : b); }, nullptr);
  rules["bitwise_not"] = {Rule::Kind::Rounds, [](const Call& call) -> Results {
                            const Interval ones = point(call.type().is_bool() ? 1 : -1);
                            return {call.read("self").map(
                                [&](Interval x) { return add(call.arithmetic, ones, negate(x)); })};
                          }};
}

}  // namespace

void add_elementwise_rules(RuleTable& rules) {
  using enum Rule::Kind;
  for (const MathFunction& function : math_functions()) {
    rules[std::string(function.op)] = {
        Rounds, [apply = function.apply](const Call& call) -> Results {
          return {call.read("self").map([&](Interval x) { return apply(call.arithmetic, x); })};
        }};
  }
  rules["add"] = {Rounds, [](const Call& call) { return add_or_subtract(call, false); }};
  rules["sub"] = {Rounds, [](const Call& call) { return add_or_subtract(call, true); }};
  rules["mul"] = {Rounds, multiply_rule};
  rules["div"] = {Rounds, [](const Call& c) { return divide_rule(c, c["rounding_mode"].text); }};
  rules["floor_divide"] = {Rounds, [](const Call& call) { return divide_rule(call, "floor"); }};
  rules["remainder"] = {Rounds, [](const Call& call) { return remainder_rule(call, true); }};
  rules["fmod"] = {Rounds, [](const Call& call) { return remainder_rule(call, false); }};
  rules["pow"] = {Rounds, power_rule};

  rules["neg"] = passing_rule(negate);
  rules["abs"] = passing_rule(absolute);
  rules["relu"] = passing_rule([](Interval x) { return maximum(x, point(0)); });
  rules["maximum"] = extremum_rule(maximum);
  rules["minimum"] = extremum_rule(minimum);
  rules["clamp"] = rules["clamp_min"] = rules["clamp_max"] = {Exact, clamp_rule};
  rules["sign"] = rules["sgn"] = unary_rule(sign);
  rules["copysign"] = binary_rule(copy_sign);
  rules["floor"] = unary_rule(stepwise<std::floor>);
  rules["ceil"] = unary_rule(stepwise<std::ceil>);
  rules["trunc"] = unary_rule(stepwise<std::trunc>);
  rules["round"] = unary_rule(stepwise<std::nearbyint>);
  add_comparisons(rules);
  add_bitwise(rules);
}

}  // namespace assay::intervals
