#include "harness/verdict/expectation.hpp"

#include <cmath>

#include "harness/bounds/error_model.hpp"
#include "harness/op/op.hpp"

namespace assay {

Expectation expect_with_flushed_inputs(const Call& call, const Allowances& allowances) {
  std::vector<OwnedTensor> copies;
  Call flushed = call;
  for (TensorView& input : flushed.inputs) {
    if (!is_float(input.dtype) || is_float8(input.dtype)) continue;
    const auto flush = [smallest = format_of(input.dtype).smallest_normal()](double value) {
      return std::abs(value) < smallest ? std::copysign(0.0, value) : value;
    };
    input = copies.emplace_back(copy_as(input.dtype, input, flush)).view;
  }
  Expectation expectation = call.test_case->op->expect(flushed, Oracle::Reference, allowances);
  // The values may be views of the copies.
  for (ExpectedOutput& output : expectation) {
    output.values.owner =
        std::make_shared<std::pair<OwnedTensor, decltype(copies)>>(output.values, copies);
  }
  return expectation;
}

}  // namespace assay
