#include "harness/limits/expression.hpp"

#include <algorithm>
#include <cmath>

#include "system/text.hpp"

namespace assay {
namespace {

using Kind = Expression::Kind;

Range truth(bool is_certain, bool is_impossible) {
  return {is_certain ? 1.0 : 0.0, is_impossible ? 0.0 : 1.0};
}

bool is_bounded(Range range) { return std::isfinite(range.low) && std::isfinite(range.high); }

template <class Operation>
Range over_corners(Range a, Range b, Operation operation) {
  if (!is_bounded(a) || !is_bounded(b)) return {};
  const auto [low, high] = std::minmax({operation(a.low, b.low), operation(a.low, b.high),
                                        operation(a.high, b.low), operation(a.high, b.high)});
  return {low, high};
}

Range floor_divide(Range a, Range b) {
  if (!b.is_true()) return {};
  return over_corners(a, b, [](double x, double y) { return std::floor(x / y); });
}

Range modulo(Range a, Range b) {
  const Range quotient = floor_divide(a, b);
  if (!is_bounded(quotient)) return {};
  if (!quotient.is_point()) return {std::min(b.low, 0.0), std::max(b.high, 0.0)};
  return over_corners(a, b, [&](double x, double y) { return x - quotient.low * y; });
}

Range power_of_two(Range a) {
  double first = 1;
  while (first < a.low) first *= 2;
  return truth(a.is_point() && first == a.low, first > a.high);
}

Range combine(Kind kind, Range a, Range b) {
  switch (kind) {
    case Kind::Add: return {a.low + b.low, a.high + b.high};
    case Kind::Subtract: return {a.low - b.high, a.high - b.low};
    case Kind::Multiply: return over_corners(a, b, [](double x, double y) { return x * y; });
    case Kind::FloorDivide: return floor_divide(a, b);
    case Kind::Modulo: return modulo(a, b);
    case Kind::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Kind::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Kind::Less: return truth(a.high < b.low, a.low >= b.high);
    case Kind::LessOrEqual: return truth(a.high <= b.low, a.low > b.high);
    case Kind::And: return truth(a.is_true() && b.is_true(), a.is_false() || b.is_false());
    default: return truth(a.is_true() || b.is_true(), a.is_false() && b.is_false());
  }
}

}  // namespace

Range Expression::evaluate(std::span<const Range> variables) const {
  if (kind == Kind::Constant) return Range::of(number);
  if (kind == Kind::Variable) return variables[variable];
  if (kind == Kind::Unknown) return {};
  const Range first = operands.front().evaluate(variables);
  if (kind == Kind::Not) return truth(first.is_false(), first.is_true());
  if (kind == Kind::PowerOfTwo) return power_of_two(first);
  Range result = kind == Kind::In ? Range::of(0) : first;
  for (const Expression& operand : std::span(operands).subspan(1)) {
    const Range next = operand.evaluate(variables);
    if (kind == Kind::In) {
      const Range equal = truth(first.is_point() && next.is_point() && first.low == next.low,
                                first.high < next.low || next.high < first.low);
      result = combine(Kind::Or, result, equal);
    } else {
      result = combine(kind, result, next);
    }
  }
  return result;
}

bool Expression::mentions(int wanted) const {
  return variable == wanted ||
         std::ranges::any_of(operands, [&](const Expression& e) { return e.mentions(wanted); });
}

bool Expression::is_linear_in(int wanted) const {
  if (kind == Kind::Variable || !mentions(wanted)) return true;
  const bool is_product =
      kind == Kind::Multiply && !(operands[0].mentions(wanted) && operands[1].mentions(wanted));
  return (is_product || kind == Kind::Add || kind == Kind::Subtract) &&
         operands[0].is_linear_in(wanted) && operands[1].is_linear_in(wanted);
}

std::vector<Expression> Expression::clauses() const {
  if (kind != Kind::And) return {*this};
  std::vector<Expression> all;
  for (const Expression& operand : operands) {
    std::ranges::move(operand.clauses(), std::back_inserter(all));
  }
  return all;
}

double number_of_text(std::string_view text) {
  return static_cast<double>(stable_hash(text) >> 12U);
}

}  // namespace assay
