#pragma once

#include <vector>

#include "harness/verdict/expectation.hpp"

namespace assay {

/// Converts autograd's gradients into the backward op's outputs, which may point into `storage`.
/// Throws if autograd gave no gradient, unless the true gradient is zero.
std::vector<TensorView> as_backward_outputs(const Call& backward,
                                            const std::vector<TensorView>& gradients,
                                            std::vector<OwnedTensor>& storage);

}  // namespace assay
