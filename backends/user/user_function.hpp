#pragma once

#include <map>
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
    bool takes_none = false;    ///< Its type or its default allows None.
    bool refuses_none = false;  ///< Its type rules out None.
  };

  std::vector<Argument> arguments;
  bool takes_any_name = false;  ///< As with **kwargs.
  std::vector<DType> dtypes;    ///< The dtypes that it accepts. Empty means all.
  // What `@assay.kernel` says, if anything.
  std::string op;
  std::map<std::string, std::string> bound_names;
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
  DType result_dtype = DType::F32;  ///< The dtype of the op's first output.

  /// If not empty, the results are the gradients of these arguments. There are no results if
  /// autograd connects none of them to the function's results.
  std::vector<std::string> variables;
  std::vector<TensorView> output_gradients;  ///< Of the function's leading results.
  /// Asks for the gradient as the rows and values of an uncoalesced sparse tensor. The call throws
  /// Declined if the gradient has another form.
  bool sparse = false;
  /// Each view above is an operand of one of these.
  std::vector<const Call*> calls;
};

class UserFunction {
 public:
  virtual ~UserFunction() = default;

  virtual Signature signature() const = 0;

  /// As Kernel::files_loaded_elsewhere.
  virtual std::vector<std::string> files_loaded_elsewhere() { return {}; }

  /// As Kernel::other_process.
  virtual std::optional<int> other_process() const { return std::nullopt; }

  /// As Kernel::torch_device.
  virtual const TorchDevice* torch_device() const { return nullptr; }

  /// Given the Python code of each argument, its `statements` are one expression that calls it.
  virtual std::optional<PythonCall> python_call(
      const std::map<std::string, std::string>& arguments) = 0;

  /// Throws UsageError if the function's declared types do not fit these arguments of `op`.
  virtual void check_types(const Op& /*op*/, std::span<const Link> /*links*/) const {}

  /// The views of `invocation` must outlive the PreparedCall. It has no results if the function
  /// returns nothing.
  virtual PreparedCall prepare(const Invocation& invocation) = 0;
};

inline constexpr const char* kTorchHasNoNegativeStrides =
    "--supports negative-strides needs --arrays numpy or a plug-in, since a torch tensor cannot "
    "have them.";

/// Binds `function` to the op that `name` or the flags say it implements. Throws UsageError.
Kernels make_user_kernel(const std::string& spec, const std::string& name,
                         std::unique_ptr<UserFunction> function, const LoadRequest& request);

}  // namespace assay
