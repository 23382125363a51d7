#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "harness/limits/expression_parser.hpp"
#include "harness/op/schema.hpp"

// What the signature of a declared op says. docs/declared-ops.md has its grammar.
namespace assay::ops::declared {

/// A name that sizes and `where` can use.
struct Variable {
  enum class Kind {
    Dim,
    Batch,      ///< Written *name. Its value is the product of its dims, and its rank comes next.
    BatchRank,  ///< Written len(name).
    Option,     ///< An option that has a list of values.
    Presence,   ///< 1 if the optional tensor of this name is given.
  };

  std::string name;
  Kind kind = Kind::Dim;
  std::size_t column = 0;           ///< Of its first use.
  std::vector<OptionValue> values;  ///< Those that an option is drawn from.
  bool may_be_zero = false;
  /// Cases state it as an option. Other dims are read from the shapes of the inputs.
  bool is_stated = false;

  bool is_size() const { return kind == Kind::Dim || kind == Kind::Batch; }
};

/// Which values a tensor holds.
enum class Content { Any, Positive, Probabilities, Bounded, Indices, Offsets, Scratch };

struct TensorDeclaration {
  std::string name;
  std::string text;  ///< As it was written, for messages.
  std::size_t column = 0;
  std::optional<DType> dtype;  ///< Nothing means the case's.
  std::vector<Expression> sizes;
  int batch_position = -1;  ///< The entry of `sizes` that stands for any number of dims.

  Content content = Content::Any;
  Range bounds;                     ///< Of Bounded values.
  Expression limit;                 ///< Of Indices and Offsets.
  std::optional<Expression> extra;  ///< A further value among Indices.

  bool is_optional = false;
  bool is_in_place = false;
  bool has_hook = false;  ///< A function in `make` gives its values.
  int present_if =
      -1;  ///< For the gradient of an optional tensor: it is empty if this variable is 0.

  bool is_overwritten() const { return is_in_place || content == Content::Scratch; }
  bool has_positions() const { return content == Content::Indices || content == Content::Offsets; }
};

/// Says that a dim can be computed from one size of one input, once the earlier ones are known.
struct DimSource {
  int variable;
  std::size_t input;
  int entry;  ///< Of that input's `sizes`.
};

struct Signature {
  std::vector<Parameter> parameters;  ///< As they were written, and then the stated dims.
  std::vector<TensorDeclaration> inputs;
  std::vector<TensorDeclaration> outputs;
  std::vector<Variable> variables;
  std::vector<DimSource> dim_sources;
  std::string where;
  /// The clauses of `where`, after those which say that no size is too small.
  std::vector<Expression> clauses;
  /// Those of `--where`. They may have unknown parts, so they need only not be false.
  std::vector<Expression> extra_clauses;

  std::vector<std::string> taken;  ///< The names that the reference takes.
  bool is_positional = false;      ///< Its own names are others, so it takes them by position.

  bool takes(const std::string& name) const { return std::ranges::count(taken, name) > 0; }
  /// -1 if there is none of this name.
  int find_variable(std::string_view name) const;
  /// Null if there is none of this name.
  const TensorDeclaration* find_input(std::string_view name) const;
  /// The names that `where` can use.
  std::vector<std::string> names() const;
  /// What one of those stands for.
  std::optional<Expression> resolve(const std::string& name) const;
};

/// The values that an integer or bool dtype can hold.
Range range_of_integers(DType dtype);

/// Reads the grammar alone: it fills in the parameters, the tensors and their variables.
Signature parse_declarations(SourceReader& in);

/// Reads and checks a signature with its `where`. Throws UsageError, with a caret and a fix.
Signature parse_signature(const std::string& op, const std::string& text, const std::string& where);

}  // namespace assay::ops::declared
