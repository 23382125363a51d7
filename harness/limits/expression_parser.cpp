#include "harness/limits/expression_parser.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <utility>

#include "system/suggestions.hpp"

namespace assay {
namespace {

Expression make(Expression::Kind kind, Expression first, std::optional<Expression> second = {}) {
  Expression made{.kind = kind,
                  .column = std::min(first.column, second ? second->column : first.column)};
  made.operands.push_back(std::move(first));
  if (second) made.operands.push_back(std::move(*second));
  return made;
}

Expression negated(Expression operand) {
  if (operand.kind != Expression::Kind::Constant) {
    return make(Expression::Kind::Multiply, std::move(operand),
                Expression{.number = -1, .column = SIZE_MAX});
  }
  operand.number = -operand.number;
  return operand;
}

/// Each function reads one level of Python's precedence, from the loosest to the tightest.
class ExpressionParser {
 public:
  ExpressionParser(SourceReader& in, const NameResolver& resolve) : in_(in), resolve_(resolve) {}

  Expression disjunction() {
    Expression result = conjunction();
    while (in_.accept("or")) result = make(Kind::Or, std::move(result), conjunction());
    return result;
  }

  Expression sum() {
    Expression result = product();
    while (in_.next_is("+") || (in_.next_is("-") && !in_.next_is("->"))) {
      const Kind kind = in_.accept("-") ? Kind::Subtract : (in_.accept("+"), Kind::Add);
      result = make(kind, std::move(result), product());
    }
    return result;
  }

 private:
  using Kind = Expression::Kind;

  /// A chain of comparisons copies its middle operands, so the size can double with each level.
  static constexpr int kDeepest = 10;

  Expression nested(Expression (ExpressionParser::*part)()) {
    if (++depth_ > kDeepest) in_.fail(fmt::format("this is nested more than {} deep", kDeepest));
    Expression result = (this->*part)();
    --depth_;
    return result;
  }

  Expression conjunction() {
    Expression result = negation();
    while (in_.accept("and")) result = make(Kind::And, std::move(result), negation());
    return result;
  }

  Expression negation() {
    const std::size_t column = in_.column();
    if (!in_.accept("not")) return comparison();
    Expression result = make(Kind::Not, nested(&ExpressionParser::negation));
    result.column = column;
    return result;
  }

  Expression comparison() {
    Expression left = sum();
    if (in_.accept("in")) return membership(std::move(left));
    if (in_.accept("not")) {
      in_.expect("in");
      return make(Kind::Not, membership(std::move(left)));
    }
    std::optional<Expression> chain;
    while (const std::optional<Comparison> found = next_comparison()) {
      Expression right = sum();
      Expression link = found->is_swapped ? make(found->kind, right, std::move(left))
                                          : make(found->kind, std::move(left), right);
      if (found->token == "!=") link = make(Kind::Not, std::move(link));
      chain = chain ? make(Kind::And, std::move(*chain), std::move(link)) : std::move(link);
      left = std::move(right);
    }
    return chain ? std::move(*chain) : std::move(left);
  }

  struct Comparison {
    std::string_view token;
    Kind kind;
    bool is_swapped = false;
  };

  std::optional<Comparison> next_comparison() {
    for (const Comparison& each :
         {Comparison{"==", Kind::In}, Comparison{"!=", Kind::In},
          Comparison{"<=", Kind::LessOrEqual}, Comparison{">=", Kind::LessOrEqual, true},
          Comparison{"<", Kind::Less}, Comparison{">", Kind::Less, true}}) {
      if (in_.accept(each.token)) return each;
    }
    return std::nullopt;
  }

  Expression membership(Expression left) {
    Expression result = make(Kind::In, std::move(left));
    const bool is_list = in_.accept("[");
    if (!is_list) in_.expect("(", ", as in d in (64, 128)");
    add_items(result, is_list ? "]" : ")");
    return result;
  }

  void add_items(Expression& list, std::string_view close) {
    do {
      list.operands.push_back(nested(&ExpressionParser::sum));
    } while (in_.accept(",") && !in_.next_is(close));
    in_.expect(close, " or ','");
  }

  Expression product() {
    Expression result = power();
    while (true) {
      if (in_.accept("*")) {
        result = make(Kind::Multiply, std::move(result), power());
      } else if (in_.accept("//")) {
        result = make(Kind::FloorDivide, std::move(result), power());
      } else if (in_.accept("%")) {
        result = make(Kind::Modulo, std::move(result), power());
      } else if (in_.next_is("/")) {
        in_.fail("sizes are whole numbers. Write // to round down, or cdiv(a, b) to round up");
      } else {
        return result;
      }
    }
  }

  Expression power() {
    const std::size_t column = in_.column();
    Expression result = in_.accept("-") ? negated(nested(&ExpressionParser::power)) : atom();
    result.column = column;
    if (!in_.accept("**")) return result;
    const Expression exponent = nested(&ExpressionParser::power);
    result.number = std::pow(result.number, exponent.number);
    if (result.kind != Kind::Constant || exponent.kind != Kind::Constant) {
      in_.fail_at(column, "** takes only numbers. Write a product, such as d*d");
    }
    if (!std::isfinite(result.number)) in_.fail_at(column, "the number is out of range");
    return result;
  }

  Expression atom() {
    const std::size_t column = in_.column();
    if (const auto number = in_.number()) return Expression::constant(*number);
    if (const auto text = in_.quoted_text()) return resolve_('"' + *text + '"', column);
    if (in_.accept("(")) {
      Expression inner = nested(&ExpressionParser::disjunction);
      in_.expect(")");
      return inner;
    }
    std::string name = in_.name();
    if (name.empty()) in_.fail("expected a name or a number");
    if (name == "True" || name == "False") return Expression::constant(name == "True" ? 1 : 0);
    if (in_.accept("(")) return call(name, column);
    while (in_.accept(".")) name += "." + in_.name();
    return resolve_(name, column);
  }

  Expression call(const std::string& name, std::size_t column) {
    if (name == "len") {
      const std::string argument = in_.name();
      in_.expect(")", ", as in len(batch)");
      return resolve_("len(" + argument + ")", column);
    }
    if (name != "min" && name != "max" && name != "cdiv" && name != "pow2") {
      in_.fail_at(column,
                  unknown_name_message("function", name, {"min", "max", "cdiv", "pow2", "len"}));
    }
    Expression result{.kind = name == "pow2"  ? Kind::PowerOfTwo
                              : name == "min" ? Kind::Min
                                              : Kind::Max};
    add_items(result, ")");
    std::vector<Expression>& arguments = result.operands;
    if (name == "pow2" && arguments.size() != 1) in_.fail_at(column, "pow2 takes one argument");
    if (name != "cdiv") return result;
    if (arguments.size() != 2) in_.fail_at(column, "cdiv takes two arguments");
    return negated(
        make(Kind::FloorDivide, negated(std::move(arguments[0])), std::move(arguments[1])));
  }

  SourceReader& in_;
  const NameResolver& resolve_;
  int depth_ = 0;
};

}  // namespace

Expression parse_size(SourceReader& in, const NameResolver& resolve) {
  return ExpressionParser(in, resolve).sum();
}

Expression parse_condition(SourceReader& in, const NameResolver& resolve) {
  Expression condition = ExpressionParser(in, resolve).disjunction();
  if (in.at_end()) return condition;
  using Slip = std::pair<std::string_view, std::string_view>;
  for (const auto& [written, meant] :
       {Slip{"=", "=="}, Slip{"&", "and"}, Slip{",", "and"}, Slip{"|", "or"}, Slip{"^", "**"}}) {
    if (in.next_is(written)) in.fail(fmt::format("write '{}' here", meant));
  }
  in.fail("expected a comparison, 'and', 'or' or the end");
}

}  // namespace assay
