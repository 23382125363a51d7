#pragma once

#include <memory>
#include <vector>

#include "assay/view.hpp"
#include "harness/bounds/bound.hpp"

namespace assay {

/// A contiguous tensor that keeps its own memory alive.
struct OwnedTensor {
  OutputView view;
  std::shared_ptr<void> owner;
};

OwnedTensor allocate_tensor(const TensorType& type);

/// The right answer for one output.
struct ExpectedOutput {
  TensorType type;     ///< What the kernel must return.
  OwnedTensor values;  ///< In that dtype or a wider one.
  Bounds bounds;
};

using Expectation = std::vector<ExpectedOutput>;

}  // namespace assay
