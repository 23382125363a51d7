#pragma once

#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "assay/dims.hpp"

// The rows of the built-in suites. Stored reports identify a row by its name, so rename a row
// whenever it changes.
namespace assay {

/// Its name is the op, then `shape`, then the dtype, then `detail`.
struct WorkloadRow {
  std::string shape;
  std::string detail;
  std::string case_text;
  bool is_quick = false;  ///< It is in the quick suite too.
  /// If not 0, it is in the gpu suite and in no other. That suite times lower ranks first.
  int gpu_rank = 0;
};

/// Rows that reports sum up together, under the heading "family".
struct WorkloadGroup {
  std::string name;
  std::vector<WorkloadRow> rows;
};

/// Sizes as written in row names, such as "32x50257".
inline std::string shape_text(const Dims& sizes) {
  return sizes.empty() ? "scalar" : fmt::to_string(fmt::join(sizes, "x"));
}

}  // namespace assay
