#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

// The language of sizes and of `where`. docs/declared-ops.md has its grammar.
namespace assay {

/// The numbers from `low` to `high`. False is 0 and true is 1, so a condition that may go either
/// way has the range from 0 to 1.
struct Range {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  static Range of(double value) { return {value, value}; }
  bool is_point() const { return low == high; }
  bool is_false() const { return low == 0 && high == 0; }
  bool is_true() const { return low > 0 || high < 0; }
};

struct Expression {
  enum class Kind : std::uint8_t {
    Constant,
    Variable,
    Unknown,  ///< It may have any value.
    Add,
    Subtract,
    Multiply,
    FloorDivide,
    Modulo,
    Min,
    Max,
    PowerOfTwo,
    Less,
    LessOrEqual,
    In,  ///< The first operand equals one of the others.
    Not,
    And,
    Or,
  };

  Kind kind = Kind::Constant;
  std::vector<Expression> operands;
  double number = 1;       ///< Of a constant. So a default Expression is true.
  int variable = -1;       ///< Its position among the values that `evaluate` gets.
  std::size_t column = 0;  ///< Where its text starts.

  static Expression constant(double value) { return {.number = value}; }
  static Expression named(int variable) { return {.kind = Kind::Variable, .variable = variable}; }

  /// A range that holds every value that it can have. It is a point if all the variables are,
  /// unless it divides by zero.
  Range evaluate(std::span<const Range> variables) const;

  bool mentions(int wanted) const;
  /// Whether it has the form a * wanted + b, where neither a nor b mentions `wanted`.
  bool is_linear_in(int wanted) const;
  /// The parts that `and` joins at the top.
  std::vector<Expression> clauses() const;
};

/// The number that stands for a string.
double number_of_text(std::string_view text);

}  // namespace assay
