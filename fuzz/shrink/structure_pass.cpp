#include <rapidcheck/shrink/Shrink.h>

#include "fuzz/shrink/features.hpp"
#include "fuzz/shrink/passes.hpp"

namespace assay::fuzz {
namespace {

bool has_literals(const Case& test_case) {
  return std::ranges::any_of(test_case.inputs,
                             [](const Operand& o) { return o.values.literals.has_value(); });
}

void shrink_axis(ShrinkState& state, const Op& op, std::size_t index) {
  Axis axis = op.axes(state.best())[index];
  const auto erase = [&](std::int64_t begin, std::int64_t end) {
    if (begin >= end || !state.attempt([&](Case& target) { axis.erase(target, begin, end); }))
      return false;
    axis = op.axes(state.best())[index];
    return true;
  };
  // Most failures need only a few positions, so try that before the search by halving.
  for (std::int64_t keep = 0; keep <= 3 && !erase(keep, axis.extent); ++keep) {
  }
  // Powers of two keep the extent's remainder by any smaller tile size.
  for (std::int64_t run = floor_to_power_of_two(axis.extent); run > 0 && !state.is_out_of_time();
       run /= 2) {
    while (run <= axis.extent && erase(axis.extent - run, axis.extent)) {
    }
    if (axis.extent > kFewElements && has_plain_patterns(state.best())) continue;
    const std::int64_t starts =
        has_literals(state.best()) && axis.extent <= kMostRuns * run ? kMostRuns : 1;
    for (std::int64_t start = 0; start < starts && (start + 1) * run < axis.extent;) {
      if (!erase(start * run, (start + 1) * run)) ++start;
    }
  }
}

void shrink_layout(ShrinkState& state, std::size_t i) {
  const std::int64_t size = size_of(state.best().operand(i).dtype);
  if (state.best().operand(i).byte_offset > size) {
    state.attempt([&](Case& target) { target.operand(i).byte_offset = static_cast<int>(size); });
  }
  for (int d = 0; d < state.best().operand(i).sizes.size(); ++d) {
    if (state.best().operand(i).is_reversed(d))
      state.attempt([&](Case& target) { target.operand(i).reversed &= ~(1U << d); });
    const Operand operand = state.best().operand(i);
    if (operand.strides == contiguous_strides(operand.sizes) || operand.strides[d] > 4096) continue;
    auto strides = rc::shrink::towards<std::int64_t>(operand.strides[d], 1);
    while (const auto stride = strides.next()) {
      Operand narrower = operand;
      narrower.strides[d] = *stride;
      if (*stride < operand.strides[d] && !may_overlap(narrower) &&
          state.attempt([&](Case& target) { target.operand(i) = narrower; })) {
        break;
      }
    }
  }
}

}  // namespace

void shrink_structure(ShrinkState& state) {
  const Op& op = *state.best().op;
  for (std::size_t axis = 0; !state.is_out_of_time() && axis < op.axes(state.best()).size();
       ++axis) {
    shrink_axis(state, op, axis);
  }
  state.attempt_each([](const Case& best) { return best.op->simplifications(best); });
  state.attempt_each(feature_removals);
  for (std::size_t i = 0; i < state.best().operand_count(); ++i) shrink_layout(state, i);
}

}  // namespace assay::fuzz
