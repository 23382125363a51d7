#pragma once

#include "harness/bounds/error_model.hpp"
#include "harness/op/op_set.hpp"

// The declarations that a family's header needs. LibTorch's types are only forward-declared, so
// that bounds, generators and workloads compile without LibTorch's headers.
namespace at {
class Tensor;
}  // namespace at

namespace assay::aten {
using Tensors = std::vector<at::Tensor>;
struct Baseline;
}  // namespace assay::aten
