#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "ops/intervals/evaluate.hpp"
#include "ops/intervals/trace.hpp"

namespace assay::intervals {

class Interpreter;

/// An instruction as its rule sees it.
class Call {
 public:
  Call(const Instruction& instruction, Interpreter& interpreter);

  const Argument& operator[](std::string_view name) const { return instruction[name]; }
  bool has(std::string_view name) const { return instruction[name].kind != Argument::Kind::None; }
  std::int64_t integer(std::string_view name) const { return instruction[name].integer; }
  Shape integers(std::string_view name) const;
  /// The dims of `self` that the argument `dim` names: all if it is None or empty.
  Shape reduced_dims() const;

  /// Of the first result.
  const Shape& sizes() const { return result_->layout.sizes; }
  const ElementType& type() const { return *result_->type; }

  /// A tensor from before its rounding to a narrow type, or a number as a 0-D array.
  Array stored(const Argument& argument) const;
  /// The same as an operand of arithmetic, which permits that rounding.
  Array read(const Argument& argument) const;
  Array read(std::string_view name) const { return read(instruction[name]); }
  /// For ops that commute with rounding: leaves it to the result, if that has the same type.
  Array pass(const Argument& argument) const;
  Array pass(std::string_view name) const { return pass(instruction[name]); }
  /// Permits a rounding of every element to `type`.
  Array rounded(const Array& array, const ElementType& type) const;

  /// In a sampling run, a random point near each element. Otherwise `array` itself.
  Array sampled(const Array& array) const;

  /// Notes that the reference's control flow may have gone another way.
  void leave_open(std::string reason) const;

  const Instruction& instruction;
  const Settings& settings;
  Arithmetic arithmetic{};

 private:
  Interpreter& interpreter_;
  const TensorRef* result_;
};

/// Thrown by a rule that does not cover the call's arguments.
struct NotCovered : std::exception {};

using Results = std::vector<Array>;

struct Rule {
  /// Whether a rule computes new numbers, or only moves, compares or selects them.
  enum class Kind : std::uint8_t { Exact, Rounds };

  Kind kind;
  std::function<Results(const Call&)> apply;
};

using RuleTable = std::map<std::string, Rule, std::less<>>;

void add_elementwise_rules(RuleTable& rules);
void add_indexing_rules(RuleTable& rules);
void add_movement_rules(RuleTable& rules);
void add_product_rules(RuleTable& rules);
void add_reduction_rules(RuleTable& rules);
void add_selection_rules(RuleTable& rules);
void add_softmax_rules(RuleTable& rules);

/// Null if the op has none.
const Rule* find_rule(std::string_view op);

/// Runs the op in f64. Only a sampling run estimates how far off a kernel may be.
Results run_without_rule(const Call& call, bool is_sampling);

/// How many terms a product or a convolution adds up for one element. 0 for other ops.
std::int64_t terms_of_product(const Instruction& instruction);

}  // namespace assay::intervals
