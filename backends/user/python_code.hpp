#pragma once

#include "backends/user/binding.hpp"

// Kernel::python_call for a torch op or a Python function.
namespace assay {

std::optional<PythonCall> forward_python_call(UserFunction& function, const Binding& binding,
                                              const Call& call);

/// For a call of a backward op under `--grad`. Nothing if the gradient is sparse.
std::optional<PythonCall> gradient_python_call(UserFunction& function, const Binding& binding,
                                               const Call& backward);

}  // namespace assay
