#pragma once

#include "backends/user/user_function.hpp"

// A declared op's own reference, run as a kernel: the baseline of its benchmarks.
namespace assay {

/// An op derives from this if a Python file holds its reference.
class HasPythonReference {
 public:
  virtual ~HasPythonReference() = default;
  virtual const std::string& definition_file() const = 0;

  /// It is from a benchmark that gives only contiguous, aligned operands, so kernels get no others.
  bool is_dense = false;
  /// It is from a benchmark that passes arguments by position, so kernels may name them freely.
  bool binds_by_position = false;
};

inline constexpr std::string_view kCompiledSpec = "compiled";
/// Python takes this for a file that declares the catalogue, and has the built-in ops' formulas.
inline constexpr const char* kCataloguePath = "<catalogue>";

/// `libtorch`: LibTorch for the shipped ops, and the eager reference for the declared ones.
Kernels load_libtorch_kernel(const LoadRequest& request);
/// `compiled` and `compiled:DEVICE`: the references, and formulas for the built-in ops, under
/// torch.compile.
Kernels load_compiled_kernel(const LoadRequest& request);

std::shared_ptr<void> start_reference_hosts(const LoadRequest& request);
std::string reference_kernel_flags(const KernelOptions& options);

/// `name` is "eager:OP", "compiled:OP" or "formula:OP".
std::unique_ptr<UserFunction> find_reference(const std::string& path, const std::string& name,
                                             const KernelOptions& options);

}  // namespace assay
