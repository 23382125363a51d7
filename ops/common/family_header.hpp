#pragma once

#include "harness/bounds/error_model.hpp"
#include "harness/op/op_set.hpp"

// What a family's header needs. It only names LibTorch's types, so that bounds, generators and
// workloads compile without LibTorch's headers.
namespace at {
class Tensor;
}  // namespace at

namespace assay::aten {
using Tensors = std::vector<at::Tensor>;
struct Baseline;
}  // namespace assay::aten
