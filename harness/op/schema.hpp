#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/case/case.hpp"

namespace assay {

enum class ParameterKind { Tensor, OptionalTensor, TensorList, Bool, Int, IntList, String, Float };

/// What a kernel may do with an input.
enum class Access {
  Read,
  InPlace,  ///< It writes it, and the final value is judged.
  Scratch,  ///< It may leave anything in it.
};

struct Parameter {
  std::string name;
  ParameterKind kind;
  std::optional<OptionValue> default_value;
  std::vector<std::string> choices;  ///< The valid values of a String.
  /// The op computes this input from the others, as a forward pass does for what it saves.
  bool is_derived = false;
  bool has_fixed_dtype = false;  ///< Its dtype does not follow the case's.
  Access access = Access::Read;

  bool is_tensor() const { return kind <= ParameterKind::TensorList; }
  /// Whether a call can leave it absent or at its default.
  bool is_optional() const { return default_value || kind == ParameterKind::OptionalTensor; }
};

/// An op's name, arguments and results.
struct Schema {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<std::string> outputs;
  std::vector<DType> dtypes;  ///< Those that a case can have.
  bool returns_list = false;  ///< The one output name stands for any number of tensors.

  std::vector<DType> dtypes_on_request;  ///< More dtypes, which are drawn only if asked for.
  std::string dtype_input;               ///< The input that has the case's dtype, if not the first.
  /// So many of the last outputs hold what a kernel leaves in the inputs of the same names.
  /// harness/case/in_place.hpp explains.
  std::size_t overwritten = 0;
  /// Sizes that a function may take by name, but need not. Some may be among the parameters too.
  std::vector<Parameter> dims;

  bool is_overwritten(std::size_t output) const {
    return overwritten > 0 && output + overwritten >= outputs.size();
  }
  /// Null if there is none of this name.
  const Parameter* parameter(std::string_view parameter_name) const;
};

/// An option's value as Python and schemas spell it.
std::string python_text(const OptionValue& value);

/// Such as "softmax(Tensor self, int dim) -> (Tensor out)".
std::string schema_text(const Schema& schema);

}  // namespace assay
