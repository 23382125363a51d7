#pragma once

#include <map>

#include "harness/case/call.hpp"
#include "harness/case/patterns.hpp"
#include "harness/draw/case_request.hpp"
#include "harness/edit/axis.hpp"
#include "harness/op/schema.hpp"
#include "harness/verdict/expectation.hpp"
#include "system/usage_error.hpp"

namespace assay {

class Draw;
struct KernelOptions;

/// A user's definition of an op has failed. That is never the fault of a kernel.
class DefinitionError : public UsageError {
 public:
  using UsageError::UsageError;
};

/// Named numbers that describe a case, for the conditions of known-failure lists.
using Traits = std::map<std::string, std::int64_t, std::less<>>;

/// Where one row of a table lies.
struct TableRow {
  const void* address;
  std::int64_t bytes;

  friend auto operator<=>(const TableRow&, const TableRow&) = default;
};

/// Says that an op reads only those rows of one input that another input names.
struct Gather {
  std::string_view table;
  std::string_view indices;
  bool only_copies = false;  ///< It does not compute with the rows.
};

/// Python statements that compute an op with plain PyTorch, from variables named as its arguments.
struct PyTorchCode {
  std::string expected;     ///< Sets `expected`.
  std::string into_output;  ///< Writes the first output with `out=`. May be empty.
  std::string set_up;       ///< Runs once, after the imports. May be empty.
};

/// Makes an op the gradient of another.
struct GradientOf {
  const Op* forward = nullptr;
  std::vector<std::string> variables;  ///< The forward op's inputs whose gradients it gives.
  /// Its own inputs that hold the outputs' gradients. An output that has none has an empty name.
  std::vector<std::string> output_gradients;
  /// If not empty, the bool option that asks the forward op for a sparse gradient. The outputs are
  /// then the rows of its entries, their values, and their count.
  std::string sparse_option;

  bool is_sparse() const { return !sparse_option.empty(); }
};

/// Everything that fuzzing, shrinking, timing and reports know about an op. docs/adding-an-op.md
/// says which functions an op must define.
class Op : public Schema {
 public:
  explicit Op(Schema schema) : Schema(std::move(schema)) {}
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  virtual ~Op() = default;

  std::optional<GradientOf> gradient_of;
  int position = 0;  ///< Its index in its OpSet, which is the order of reports.
  /// A signature gives its cases, and intervals its bounds. Kernels must then give every output,
  /// and cope with any absent optional tensor, and a disagreement on special values is only a
  /// warning by default.
  bool has_signature = false;
  /// It has a signature, and a Python function defines it.
  bool is_declared = false;
  /// It is declared, and ships with assay. It takes part in a run only if a flag, a case or a
  /// kernel names it.
  bool is_in_catalogue = false;

  bool is_users() const { return is_declared && !is_in_catalogue; }
  /// True also for a built-in op that has taken the place of its entry.
  bool has_catalogue_entry() const { return has_signature && !is_users(); }

  // Validation. Each of these throws InvalidArgument. Only validate_values may read elements.

  /// Checks the inputs' shapes and dtypes and the options, and ignores the outputs.
  virtual std::vector<TensorType> output_types(const Call& call) const = 0;
  /// The same checks, and that the outputs have those types.
  virtual void validate(const Call& call) const;
  /// Checks indices and offsets, after `validate`.
  virtual void validate_values(const Call& /*call*/) const {}

  /// Why a valid call is outside what the op promises to cover. Kernels do not get such a call.
  virtual std::optional<std::string> why_outside_limits(const Call&) const { return std::nullopt; }
  /// The value of one of Schema::dims in a valid case.
  virtual std::int64_t dim_value(const Case&, std::string_view /*name*/) const { return 0; }

  // Values of inputs.

  /// The ranges that index patterns draw from in input number `input`. Empty if it holds data.
  virtual std::vector<IndexRange> index_ranges(const Case&, std::size_t /*input*/) const {
    return {};
  }
  /// Overwrites a derived input, whose drawn values are in `view`, once all inputs are filled.
  virtual void derive_input(const Call&, std::size_t /*input*/, const OutputView& /*view*/) const {}

  // Fuzzing and shrinking. The main process calls these, so they must not run LibTorch.

  /// Adds contiguous inputs to an empty case, and sets its options. Layouts and outputs come later.
  virtual void generate(Draw& draw, const CaseRequest& request, Case& test_case) const = 0;
  /// Must accept invalid cases, and must list the same axes in the same order after Axis::erase.
  virtual std::vector<Axis> axes(const Case& test_case) const = 0;
  /// Edits that make a case plainer, besides erasing along axes and resetting options.
  virtual std::vector<Edit> simplifications(const Case&) const { return {}; }
  /// Whether an output has the shape of this input in every case, so that a kernel which claims to
  /// work in place can be given one buffer for both.
  virtual bool may_lie_on(std::size_t /*output*/, std::string_view /*input*/) const {
    return false;
  }
  /// The axis along dim 0 of the first output, if its positions do not affect each other. The case
  /// has literal values. By default it is one of the axes that can locate their positions.
  virtual std::optional<Axis> batch_axis(const Case& test_case) const;
  /// Which of the op's main paths a case takes, for coverage and for grouping failures.
  virtual std::string mode(const Case&) const { return "default"; }
  /// Traits for known-failure lists, besides those that every op has.
  virtual std::vector<std::string> trait_names() const { return {}; }
  virtual void add_traits(const Call&, Traits&) const {}

  // Disputed cases are valid, but libraries disagree on them, so a clean error passes too.

  virtual bool has_disputed_cases() const { return false; }
  virtual bool is_disputed(const Call&) const { return false; }
  /// Turns a valid case into a disputed one. False if it cannot.
  virtual bool make_disputed(Draw&, Case&) const { return false; }

  // The right answer.

  /// The values and bounds of a valid call's outputs. They may refer to its inputs.
  virtual Expectation expect(const Call& call, Oracle oracle,
                             const Allowances& allowances) const = 0;
  /// Starts any process that `expect` needs, so that the workers forked later share it.
  virtual void start_oracle(const KernelOptions&) const {}
  /// Starts the part of `expect` that runs in another process, so that a kernel can run meanwhile.
  /// False if the op has no such part.
  virtual bool start_expecting(const Call&) const { return false; }
  /// Drops or trims the results that libraries leave unspecified. Not used for assay's own kernels.
  virtual void keep_comparable(const Call&, std::vector<std::optional<TensorView>>&) const {}
  virtual PyTorchCode pytorch_code() const = 0;
  /// A larger case is judged piece by piece, if it has an independent axis. 0 means no limit.
  virtual std::int64_t most_elements_at_once(const Case&) const { return 0; }
  /// A likely cause of a wrong result in output number `output`, or nothing.
  virtual std::string advice_on(std::size_t /*output*/, const TensorView& /*result*/) const {
    return "";
  }

  // For a gradient op under `--grad`, where the kernel makes a forward pass of its own.

  /// As `expect`, for a kernel that does not get the derived inputs.
  virtual Expectation expect_through_autograd(const Call& call, Oracle oracle,
                                              const Allowances& allowances) const {
    return expect(call, oracle, allowances);
  }
  /// Inputs for the forward pass in place of a variable that this op does not take.
  virtual std::vector<Operand> stand_in_variable(const Call& call) const;
  virtual void fill_stand_in(const Call& call, const Operand& stand_in,
                             const OutputView& view) const;

  /// Values for a float input on which the bounds stay tight however long the case is. By default
  /// they are small whole numbers, with so many zeros that any sum of them is exact. No steps
  /// mean that the input keeps its values.
  virtual std::vector<PatternStep> tight_values(const Case& test_case, std::size_t input) const;

  // The cost of a call. By default it reads or writes every element of every operand once.

  virtual Gather gather() const { return {}; }
  /// For a gather: one entry for each lookup of a valid call.
  virtual std::vector<TableRow> lookups(const Call&) const { return {}; }
  virtual bool takes_only_shape_of(const Case&, std::string_view /*input*/) const { return false; }
  /// The floating-point operations of a valid call. 0 if the op does not count them.
  virtual std::int64_t flops(const Call&) const { return 0; }
};

/// A pointer to an op that sorts in the order of its OpSet, for the keys of maps.
struct OpKey {
  // NOLINTNEXTLINE(google-explicit-constructor): it only adds an order to the pointer.
  OpKey(const Op* pointer) : op(pointer) {}
  const Op* operator->() const { return op; }
  friend bool operator==(OpKey a, OpKey b) { return a.op == b.op; }
  friend auto operator<=>(OpKey a, OpKey b) { return a->position <=> b->position; }

  const Op* op;
};

}  // namespace assay
