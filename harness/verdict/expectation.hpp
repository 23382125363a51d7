#pragma once

#include <vector>

#include "harness/bounds/allowances.hpp"
#include "harness/bounds/bound.hpp"
#include "harness/case/call.hpp"
#include "harness/memory/owned_tensor.hpp"

namespace assay {

/// The right answer for one output.
struct ExpectedOutput {
  TensorType type;     ///< What the kernel must return.
  OwnedTensor values;  ///< In that dtype or a wider one.
  Bounds bounds;
};

using Expectation = std::vector<ExpectedOutput>;

/// Where the true values come from.
enum class Oracle {
  LibTorch,   ///< LibTorch in f64.
  Reference,  ///< The reference kernel, in long double. An op that has none uses LibTorch.
};

/// The right answer for a kernel that reads subnormals as zero.
Expectation expect_with_flushed_inputs(const Call& call, const Allowances& allowances);

}  // namespace assay
