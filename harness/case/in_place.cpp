#include "harness/case/in_place.hpp"

#include "harness/case/traverse.hpp"
#include "harness/op/op.hpp"

namespace assay {

bool is_working_copy(const Case& test_case, std::size_t operand) {
  return operand >= test_case.inputs.size() &&
         test_case.op->is_overwritten(operand - test_case.inputs.size());
}

bool can_lie_on(const Operand& output, const Operand& input) {
  return output.dtype == input.dtype && output.sizes == input.sizes && !may_overlap(input);
}

void copy_overwritten_layouts(const Case& test_case, std::vector<Operand>& outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Operand& output = outputs[i];
    if (test_case.op->is_overwritten(i)) {
      output = *test_case.find(test_case.op->outputs[i]);
      output.values = {};
    } else if (!output.lies_on.empty()) {
      const Operand* const input = test_case.find(output.lies_on);
      if (input == nullptr || !can_lie_on(output, *input)) {
        output.lies_on = {};
        continue;
      }
      output.strides = input->strides;
      output.byte_offset = input->byte_offset;
      output.reversed = input->reversed;
    }
  }
}

void copy_elements(const TensorView& from, const OutputView& to) {
  const std::int64_t size = size_of(from.dtype);
  if (from.is_contiguous() && to.is_contiguous()) {
    std::memcpy(to.data, from.data, from.numel() * size);
    return;
  }
  Cursor<void> copy(to);
  for_each_element(from, [&](const void* element) {
    std::memcpy(copy.address(), element, size);
    copy.advance();
  });
}

void restore_overwritten(const Call& call) {
  const Op& op = *call.test_case->op;
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    if (op.is_overwritten(i)) copy_elements(call.tensor(op.outputs[i]), call.outputs[i]);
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
