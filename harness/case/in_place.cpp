#include "harness/case/in_place.hpp"

#include <algorithm>

#include "harness/case/traverse.hpp"
#include "harness/op/op.hpp"

namespace assay {
namespace {

bool is_written(const Op& op, const Operand& input) {
  return op.parameter(input.name)->access != Access::Read;
}

}  // namespace

bool is_working_copy(const Case& test_case, std::size_t operand) {
  return operand >= test_case.inputs.size() &&
         test_case.op->is_overwritten(operand - test_case.inputs.size());
}

std::size_t source_of_copy(const Case& test_case, std::size_t output) {
  std::size_t before = output - count_returned(test_case);
  const auto is_source = [&](const Operand& input) {
    return is_written(*test_case.op, input) && before-- == 0;
  };
  return std::ranges::find_if(test_case.inputs, is_source) - test_case.inputs.begin();
}

std::size_t count_returned(const Case& test_case) {
  const Op& op = *test_case.op;
  return op.overwritten > 0 ? op.outputs.size() - op.overwritten : test_case.outputs.size();
}

bool can_lie_on(const Operand& output, const Operand& input) {
  return output.dtype == input.dtype && output.sizes == input.sizes && !may_overlap(input);
}

void copy_overwritten_layouts(const Case& test_case, std::vector<Operand>& outputs) {
  const Op& op = *test_case.op;
  if (op.overwritten > 0) {
    outputs.resize(count_returned(test_case));
    for (const Operand& input : test_case.inputs) {
      if (!is_written(op, input)) continue;
      outputs.push_back({input.name,
                         input.dtype,
                         input.sizes,
                         input.strides,
                         input.byte_offset,
                         {},
                         input.reversed});
    }
  }
  for (Operand& output : outputs) {
    if (output.lies_on.empty()) continue;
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

void copy_elements(const TensorView& from, const OutputView& to) {
  const std::int64_t size = size_of(from.dtype);
  if (from.numel() == 0 || from.data == to.data) return;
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
  const Case& test_case = *call.test_case;
  // A call may have been laid out without its outputs.
  for (std::size_t i = 0, copy = count_returned(test_case); copy < call.outputs.size(); ++i) {
    if (is_written(*test_case.op, test_case.inputs[i]))
      copy_elements(call.inputs[i], call.outputs[copy++]);
  }
}

std::vector<TensorView> argument_views(const Call& call, std::string_view name) {
  std::vector<TensorView> copies;
  for (std::size_t i = count_returned(*call.test_case); i < call.outputs.size(); ++i) {
    if (call.test_case->outputs[i].name == name) copies.push_back(call.outputs[i]);
  }
  if (!copies.empty()) return copies;
  const std::span<const TensorView> views = call.list(name);
  return {views.begin(), views.end()};
}

}  // namespace assay
