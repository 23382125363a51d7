#include "fuzz/generate/claims.hpp"

#include <algorithm>

#include "harness/case/in_place.hpp"
#include "harness/op/op.hpp"

namespace assay::fuzz {
namespace {

void reverse_dims(Draw& draw, Case& test_case) {
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    Operand& operand = test_case.operand(i);
    if (may_overlap(operand) || draw.percent(40)) continue;
    for (int d = 0; d < operand.sizes.size(); ++d) {
      if (operand.strides[d] != 0 && draw.percent(55)) operand.reversed |= 1U << d;
    }
  }
}

void lay_output_on_input(Draw& draw, Case& test_case) {
  std::vector<std::pair<Operand*, std::string_view>> pairs;
  for (std::size_t i = 0; i < test_case.outputs.size(); ++i) {
    Operand& output = test_case.outputs[i];
    for (const Operand& input : test_case.inputs) {
      if (test_case.op->may_lie_on(i, input.name) && can_lie_on(output, input))
        pairs.emplace_back(&output, input.name);
    }
  }
  if (pairs.empty()) return;
  const auto [output, input] = draw.one_of(pairs);
  output->lies_on = input;
}

}  // namespace

void draw_claimed_uses(Draw& draw, const GeneratorConfig& generator, Scale scale, Case& test_case) {
  const Support& support = generator.support;
  const Claims& claims = support.claims;
  if (claims == Claims{}) return;
  if (claims.concurrent_calls &&
      draw.between(1, scale == Scale::Small ? generator.overlap_period : 5) == 1)
    test_case.calls = draw.percent(50) ? Calls::Threads : Calls::Nested;

  const bool reverses = claims.negative_strides && draw.percent(12);
  const bool shares = claims.in_place && draw.percent(30);
  if (!reverses && !shares) return;
  Case changed = test_case;
  if (reverses) reverse_dims(draw, changed);
  for (Operand& output : changed.outputs) {
    if (support.needs_contiguous_outputs) output.reversed = 0;
  }
  if (shares) lay_output_on_input(draw, changed);
  copy_overwritten_layouts(changed, changed.outputs);
  if (!why_unsupported(support, changed)) test_case = std::move(changed);
}

}  // namespace assay::fuzz
