#pragma once

#include "assay/plugin.h"
#include "harness/kernel/kernel.hpp"

namespace assay {

/// Python code that makes `call` through ctypes, on a CPU kernel of the plug-in at `path`.
PythonCall plugin_python_call(const std::string& path, const AssayKernel& kernel, const Call& call);

}  // namespace assay
