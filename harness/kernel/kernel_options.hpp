#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/kernel/support.hpp"

namespace assay {

/// Command-line options for torch and Python kernels, which cannot declare their support as a
/// plug-in does.
struct KernelOptions {
  std::vector<std::string> ops;  ///< The ops that a kernel may implement.
  std::string python;            ///< The interpreter or its environment. Empty means python3.
  bool numpy = false;            ///< Arguments arrive as NumPy arrays, and not as torch tensors.
  bool grad = false;             ///< A kernel has its op's backward ops too, through autograd.
  Support narrowing;
  bool timed = false;  ///< The kernels are loaded for timing, so nothing may slow them.
  std::vector<std::string> definitions;  ///< The files of `--define`.
  /// What Python has said of each of them, so that a timing worker need not ask again.
  std::vector<std::string> descriptions;
  /// For a function's argument, the op's name for it.
  std::map<std::string, std::string> bound_names;
  /// Ops of the catalogue that other kernels have, and whose references they are compared with.
  std::vector<std::string> compared_ops;
  std::string device;  ///< The torch device of the operands. Empty means the CPU.
};

inline constexpr const char* kNoKernelTakesDevice =
    "--device is for python: and torch: kernels, and for the references of declared ops. Name one "
    "of those, or drop the flag.";

}  // namespace assay
