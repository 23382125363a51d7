#include "harness/case/call.hpp"

#include "harness/op/op.hpp"

namespace assay {

std::span<const TensorView> Call::list(std::string_view name) const {
  std::size_t begin = 0;
  while (begin < inputs.size() && test_case->inputs[begin].name != name) ++begin;
  std::size_t end = begin;
  while (end < inputs.size() && test_case->inputs[end].name == name) ++end;
  return std::span(inputs).subspan(begin, end - begin);
}

std::optional<TensorView> Call::optional_tensor(std::string_view name) const {
  const auto views = list(name);
  return views.empty() ? std::nullopt : std::optional(views.front());
}

Call describe(const Case& test_case) {
  Call call{.test_case = &test_case};
  call.inputs.reserve(test_case.inputs.size());
  call.outputs.reserve(test_case.outputs.size());
  for (const Operand& input : test_case.inputs) call.inputs.push_back(input.view());
  for (const Operand& output : test_case.outputs) call.outputs.push_back(output.view());
  return call;
}

void validate_with_values(const Call& call) {
  call.test_case->op->validate(call);
  call.test_case->op->validate_values(call);
}

std::optional<InvalidArgument> find_invalid(const Call& call) {
  try {
    validate_with_values(call);
    return std::nullopt;
  } catch (const InvalidArgument& error) {
    return error;
  }
}

}  // namespace assay
