#include "harness/op/op.hpp"

#include <fmt/format.h>

namespace assay {

void Op::validate(const Call& call) const {
  const std::vector<TensorType> types = output_types(call);
  if (types.size() != call.outputs.size()) {
    throw InvalidArgument(outputs.front(), fmt::format(" must have {} members", types.size()));
  }
  for (std::size_t i = 0; i < types.size(); ++i) {
    const TensorType given = call.outputs[i].type();
    if (given == types[i]) continue;
    throw InvalidArgument(
        call.test_case->outputs[i].name,
        fmt::format(" is {}, but must be {}", to_string(given), to_string(types[i])));
  }
}

std::vector<Operand> Op::stand_in_variable(const Call& call) const {
  std::vector<Operand> members;
  for (const OutputView& output : call.outputs)
    members.push_back(small_whole_numbers(output.type()));
  return members;
}

void Op::fill_stand_in(const Call&, const Operand& stand_in, const OutputView& view) const {
  fill(stand_in.values, {}, view);
}

}  // namespace assay
