#include "harness/verdict/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/op/op.hpp"
#include "harness/verdict/compare.hpp"

namespace assay {
namespace {

Verdict shape_failure(std::string message) {
  return {Finding{FailureKind::Shape, std::move(message)}};
}

}  // namespace

const Expectation& Judge::expectation_for(const Kernel& kernel) {
  const Op& op = *call_.test_case->op;
  const bool has_f64 = std::ranges::any_of(
      call_.outputs, [](const OutputView& output) { return output.dtype == DType::F64; });
  // LibTorch's own f64 sums may exceed the strict cap, so the reference kernel is the oracle there.
  // The reference itself is then compared with LibTorch under the ordinary bound.
  const bool needs_precision = allowances_.strict && has_f64;
  if (kernel.differentiates(op)) {
    const Oracle oracle = needs_precision ? Oracle::Reference : Oracle::LibTorch;
    if (!for_autograd_) for_autograd_ = op.expect_through_autograd(call_, oracle, allowances_);
    return *for_autograd_;
  }
  if (needs_precision && !kernel.is_reference()) {
    if (!from_reference_) from_reference_ = op.expect(call_, Oracle::Reference, allowances_);
    return *from_reference_;
  }
  if (!from_libtorch_) {
    Allowances allowances = allowances_;
    allowances.strict = allowances.strict && !has_f64;
    from_libtorch_ = op.expect(call_, Oracle::LibTorch, allowances);
  }
  return *from_libtorch_;
}

Verdict Judge::judge(const Kernel& kernel, const std::vector<TensorView>& results) {
  const Case& test_case = *call_.test_case;
  const Expectation& expectation = expectation_for(kernel);
  const std::size_t fewest = kernel.is_own() || test_case.op->returns_list ? expectation.size() : 1;
  if (results.size() < fewest || results.size() > expectation.size()) {
    return shape_failure(
        fmt::format("returned {} tensors, but the op has {}", results.size(), expectation.size()));
  }
  std::vector<std::optional<TensorView>> comparable(results.begin(), results.end());
  if (!kernel.is_own()) test_case.op->keep_comparable(call_, comparable);
  if (allowances_.ftz && !with_flushed_inputs_) {
    with_flushed_inputs_ = expect_with_flushed_inputs(call_, allowances_);
  }

  Verdict verdict;
  for (std::size_t i = 0; i < comparable.size() && !verdict.finding; ++i) {
    if (!comparable[i]) continue;
    const auto label = [&] { return operand_label(test_case, test_case.inputs.size() + i); };
    if (comparable[i]->type() != expectation[i].type) {
      return shape_failure(fmt::format("{} is {}, but should be {}", label(),
                                       to_string(comparable[i]->type()),
                                       to_string(expectation[i].type)));
    }
    verdict.worst_output = i;
    const ExpectedOutput* alternative = allowances_.ftz ? &(*with_flushed_inputs_)[i] : nullptr;
    compare({expectation[i], alternative, allowances_, kernel.is_own()}, *comparable[i], label,
            verdict);
  }
  return verdict;
}

}  // namespace assay
