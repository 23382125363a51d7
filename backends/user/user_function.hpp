#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "harness/kernel/backend_set.hpp"
#include "harness/op/op.hpp"

// What torch ops and Python functions have in common: named arguments, results that they allocate,
// and autograd.
namespace assay {

struct Signature {
  struct Argument {
    std::string name;
    bool has_default = false;
    bool takes_none = false;    ///< It says so, by its type or its default.
    bool refuses_none = false;  ///< Its type says so.
  };

  std::vector<Argument> arguments;
  bool takes_any_name = false;  ///< As with **kwargs.
  std::vector<DType> dtypes;    ///< Those that can be handed to it. Empty means all.
};

/// One of an op's parameters or outputs, and the function's name for it.
struct Link {
  std::string name;
  const Parameter* parameter = nullptr;  ///< Null for an output.
  std::size_t output = 0;
};

struct NamedValue {
  std::string name;
  /// An absent tensor, a tensor, a list of them, or an option.
  std::variant<std::monostate, TensorView, std::vector<TensorView>, OptionValue> value;
};

struct Invocation {
  std::vector<NamedValue> arguments;
  DType result_dtype = DType::F32;  ///< That of the op's first output.

  /// If it names any arguments, the results are their gradients, or none if autograd connects none
  /// of them with the function's results.
  std::vector<std::string> variables;
  std::vector<TensorView> output_gradients;  ///< Of the function's leading results.
  /// The gradient is wanted as the rows and the values of an uncoalesced sparse tensor. The launch
  /// declines if it has another form.
  bool sparse = false;
};

class UserFunction {
 public:
  virtual ~UserFunction() = default;

  virtual Signature signature() const = 0;

  /// Throws UsageError if the function's types say that it cannot take these of `op`.
  virtual void check_types(const Op& /*op*/, std::span<const Link> /*links*/) const {}

  /// The views of `invocation` must outlive the PreparedCall. It has no results if the function returns
  /// nothing.
  virtual PreparedCall prepare(const Invocation& invocation) = 0;
};

/// Binds `function` to the op that `name` or the flags say it implements. Throws UsageError.
Kernels make_user_kernel(const std::string& spec, const std::string& name,
                         std::unique_ptr<UserFunction> function, const LoadRequest& request);

}  // namespace assay
