#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/case/call.hpp"
#include "harness/case/patterns.hpp"

namespace assay {

enum class ParameterKind { Tensor, OptionalTensor, TensorList, Bool, Int, IntList, String };

struct Parameter {
  std::string_view name;
  ParameterKind kind;
  std::optional<OptionValue> default_value;
  std::vector<std::string_view> choices;  ///< The valid values of a String.

  bool is_tensor() const { return kind <= ParameterKind::TensorList; }
};

/// Named numbers that describe a case, for the conditions of known-failure lists.
using Traits = std::map<std::string, std::int64_t, std::less<>>;

/// Where one row of a table lies.
struct TableRow {
  const void* address;
  std::int64_t bytes;

  friend auto operator<=>(const TableRow&, const TableRow&) = default;
};

/// Says that an op reads only those rows of one input that another names.
struct Gather {
  std::string_view table;
  std::string_view indices;
  bool only_copies = false;  ///< It does not compute with the rows.
  /// One entry for each lookup of a valid call.
  std::function<std::vector<TableRow>(const Call&)> lookups;
};

/// All that the op-independent code knows about an op. The members after `bind` are optional.
struct OpDefinition {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<std::string_view> outputs;
  bool returns_list = false;      ///< The one output name stands for any number of tensors.
  std::span<const DType> dtypes;  ///< Of the first input.

  /// Which of the op's main paths a case takes, for coverage and for grouping failures.
  std::function<std::string(const Case&)> mode;
  std::function<AnyOp(const Call&)> bind;

  /// The ranges that index patterns draw from in input number `input`; empty if it holds data.
  std::function<std::vector<IndexRange>(const Case&, std::size_t input)> index_ranges;
  /// The input that the forward pass saves, and how to carry out its `forward` stage in place once
  /// all inputs are filled.
  std::string_view saved_input;
  std::function<void(const Call&, const OutputView& saved)> forward;
  /// Whether back ends disagree on this valid input, so that a clean error passes too.
  std::function<bool(const Call&)> is_disputed;
  /// Drops or trims those results of a kernel that is not assay's which back ends leave
  /// unspecified.
  std::function<void(const Call&, std::vector<std::optional<TensorView>>& results)> keep_comparable;
  std::function<void(const Call&, Traits&)> add_traits;
  std::vector<std::string_view> trait_names;

  // For the count of the bytes that a call must move, which is otherwise all of every operand.
  Gather gather;
  std::function<bool(const Case&, std::string_view input)> takes_only_shape_of;

  /// Python statements that compute `expected` from the arguments with plain PyTorch.
  std::string pytorch;
  /// Others that write the first output through an `out=` form, if PyTorch has one.
  std::string pytorch_into;

  const Parameter* parameter(std::string_view parameter_name) const;
};

/// Every op, forward ones first.
const std::vector<OpDefinition>& all_ops();

/// Throws UsageError, with a suggestion, if there is none.
const OpDefinition& find_op(std::string_view name);

/// The op that a backward op is the gradient of: the one with the longest name that its own starts
/// with. Null for a forward op.
const OpDefinition* forward_of(const OpDefinition& op);

/// An option's value as Python and schemas spell it.
std::string python_text(const OptionValue& value);

/// Such as "softmax(Tensor self, int dim) -> (Tensor out)".
std::string schema_text(const OpDefinition& op);

}  // namespace assay
