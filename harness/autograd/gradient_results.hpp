#pragma once

#include <vector>

#include "harness/verdict/expectation.hpp"

namespace assay {

/// Brings what autograd gave into the form of the backward op's outputs, which may point into
/// `storage`. Throws if it gave nothing, unless the gradient is zero.
std::vector<TensorView> as_backward_outputs(const Call& backward,
                                            const std::vector<TensorView>& gradients,
                                            std::vector<OwnedTensor>& storage);

}  // namespace assay
