#pragma once

#include "backends/python/reference_kernel.hpp"
#include "harness/op/op.hpp"

namespace assay {

/// Whether the op is a definition of FlashInfer-Bench or SOL-ExecBench. Their runners pass
/// arguments by position, and give only dense, aligned operands, so kernels may rely on both.
inline bool is_json_definition(const Op& op) {
  const auto* const defined = dynamic_cast<const HasPythonReference*>(&op);
  return defined != nullptr && defined->definition_file().ends_with(".json");
}

}  // namespace assay
