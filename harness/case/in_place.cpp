#include "harness/case/in_place.hpp"

#include "harness/case/traverse.hpp"
#include "harness/op/op.hpp"

namespace assay {

bool is_working_copy(const Case& test_case, std::size_t operand) {
  return operand >= test_case.inputs.size() &&
         test_case.op->is_overwritten(operand - test_case.inputs.size());
}

void copy_overwritten_layouts(const Case& test_case, std::vector<Operand>& outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!test_case.op->is_overwritten(i)) continue;
    outputs[i] = *test_case.find(test_case.op->outputs[i]);
    outputs[i].values = {};
  }
}

void restore_overwritten(const Call& call) {
  const Op& op = *call.test_case->op;
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    if (!op.is_overwritten(i)) continue;
    const TensorView& input = call.tensor(op.outputs[i]);
    const std::int64_t size = size_of(input.dtype);
    if (input.is_contiguous()) {
      std::memcpy(call.outputs[i].data, input.data, input.numel() * size);
      continue;
    }
    Cursor<void> copy(call.outputs[i]);
    for_each_element(input, [&](const void* element) {
      std::memcpy(copy.address(), element, size);
      copy.advance();
    });
  }
}

std::vector<TensorView> argument_views(const Call& call, std::string_view name) {
  const Op& op = *call.test_case->op;
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    if (op.is_overwritten(i) && op.outputs[i] == name) return {call.outputs[i]};
  }
  const std::span<const TensorView> views = call.list(name);
  return {views.begin(), views.end()};
}

}  // namespace assay
