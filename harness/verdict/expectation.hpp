#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/bounds/allowances.hpp"
#include "harness/bounds/bound.hpp"
#include "harness/bounds/enclosure.hpp"
#include "harness/case/call.hpp"
#include "harness/memory/owned_tensor.hpp"

namespace assay {

/// Remarks for the report. A run shows one text for each key.
using Notes = std::map<std::string, std::string>;

/// The right answer for one output.
struct ExpectedOutput {
  TensorType type;     ///< What the kernel must return.
  OwnedTensor values;  ///< In that dtype or a wider one.
  Bounds bounds;
  std::optional<Enclosure> enclosure;  ///< If there is one, it takes the place of `bounds`.
  /// What the op's own definition gives when it runs in the case's dtype, if that is known.
  std::optional<OwnedTensor> in_case_dtype;
  Notes notes;
  bool nan_is_undefined = false;  ///< Where the enclosure has NaN, anything passes.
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
