#include "harness/op/op.hpp"

#include <fmt/format.h>
#include <algorithm>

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

std::optional<Axis> Op::batch_axis(const Case& test_case) const {
  for (Axis& axis : axes(test_case)) {
    const auto is_first_dim = [&](const OperandPosition& place) {
      return place.operand == test_case.inputs.size() && place.dim == 0;
    };
    if (axis.locate && axis.extent > 0 && std::ranges::any_of(axis.locate(0), is_first_dim))
      return std::move(axis);
  }
  return std::nullopt;
}

std::vector<PatternStep> Op::tight_values(const Case& test_case, std::size_t input) const {
  // Whole numbers add exactly up to 2^24, and a term may be a product of two.
  constexpr double kMostTerms = 0x1p20;
  const auto seed = static_cast<double>(2 * input + 1);
  const auto count = static_cast<double>(test_case.inputs[input].numel());
  std::vector<PatternStep> steps{{"ints", {seed, -2, 3}}};
  if (count > kMostTerms) steps.push_back({"sprinkle", {seed + 1, 1 - kMostTerms / count, 0}});
  return steps;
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
