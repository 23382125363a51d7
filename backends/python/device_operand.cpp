#include "backends/python/device_operand.hpp"

#include <nlohmann/json.hpp>

#include "harness/case/in_place.hpp"
#include "harness/memory/guarded_buffer.hpp"

namespace assay {
namespace {

/// The same as the workspace has put around the operand.
const Poison& poison_around(const Call& call, std::size_t operand) {
  if (operand >= call.inputs.size()) return kOutputPoison;
  const bool is_at_start =
      !call.slack.empty() && call.slack[operand].before < call.slack[operand].after;
  return is_at_start ? kLargePoison : kNanPoison;
}

}  // namespace

nlohmann::json describe_for_device(const TensorView& view, std::span<const Call* const> calls) {
  for (const Call* call : calls) {
    const Case& test_case = *call->test_case;
    const std::size_t inputs = call->inputs.size();
    // Outputs come first, because an input that shares the memory of one may be written.
    for (std::size_t i = test_case.operand_count(); i-- > 0;) {
      if ((i < inputs ? call->inputs[i].data : call->outputs[i - inputs].data) != view.data)
        continue;
      const Operand& operand = test_case.operand(i);
      return {{"name", operand_label(test_case, i)},
              {"poison", poison_around(*call, i).word(operand.dtype)},
              {"is_input", i < inputs},
              {"is_working_copy", is_working_copy(test_case, i)},
              {"is_sparse", is_sparse(operand)},
              {"zero_bytes", untouched_bytes(operand)}};
    }
  }
  throw std::logic_error("an argument is no operand of its call");
}

}  // namespace assay
