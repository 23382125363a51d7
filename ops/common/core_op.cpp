#include "ops/common/core_op.hpp"

#include "assay/reference.hpp"

namespace assay::ops {

// Runs in f64 like LibTorch's oracle, because true values must not be rounded to the case's dtype.
std::vector<OwnedTensor> run_reference(const Call& call) {
  std::vector<OwnedTensor> upcast;
  std::vector<OwnedTensor> outputs;
  Call redirected = call;
  for (TensorView& input : redirected.inputs) {
    if (!is_float(input.dtype) || input.dtype == DType::F64) continue;
    input = upcast.emplace_back(copy_as(DType::F64, input, std::identity())).view;
  }
  for (OutputView& output : redirected.outputs) {
    const DType dtype = is_float(output.dtype) ? DType::F64 : output.dtype;
    output = outputs.emplace_back(allocate_tensor({dtype, output.sizes})).view;
  }
  std::visit([](const auto& op) { reference::run(op); }, to_any_op(redirected));
  return outputs;
}

}  // namespace assay::ops
