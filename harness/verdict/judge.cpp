#include "harness/verdict/judge.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "harness/case/in_place.hpp"
#include "harness/op/op.hpp"
#include "harness/verdict/compare.hpp"
#include "harness/verdict/own_bounds.hpp"
#include "harness/verdict/pieces.hpp"

namespace assay {
namespace {

Verdict shape_failure(std::string message) {
  return {Finding{FailureKind::Shape, std::move(message)}};
}

bool has_wrong_numbers(const Verdict& verdict) {
  return verdict.finding && verdict.finding->kind <= FailureKind::Nan;
}

const HasOwnBounds* own_bounds_for(const Op& op, const Kernel& kernel) {
  return kernel.is_own() ? dynamic_cast<const HasOwnBounds*>(&op) : nullptr;
}

std::size_t fewest_results(const Call& call, const Kernel& kernel) {
  const Op& op = *call.test_case->op;
  std::size_t count = call.outputs.size();
  if (kernel.is_own() || op.returns_list) return count;
  if (!op.has_signature) return 1;
  // The gradient of an absent tensor is empty, and a function gives None for it.
  while (op.gradient_of && count > 1 && call.outputs[count - 1].numel() == 0) --count;
  return count;
}

}  // namespace

bool has_special_value(const TensorView& input) {
  bool found = false;
  if (!is_float(input.dtype)) return false;
  for_each_element(input, [&](const void* element) {
    const double size = std::abs(load_real(input.dtype, element));
    found = found || !(size == 0 || (size >= 0x1p-40 && size <= 0x1p40));
  });
  return found;
}

const Expectation& Judge::expectation_for(const Kernel& kernel) {
  const Op& op = *call_.test_case->op;
  if (const HasOwnBounds* const own = own_bounds_for(op, kernel)) {
    if (!for_own_kernels_) for_own_kernels_ = own->expect_of_own_kernels(call_, allowances_);
    return *for_own_kernels_;
  }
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
  if (const auto split = split_for_oracle(test_case)) {
    return judge_every_piece(call_, kernel, results, allowances_, *split);
  }
  Verdict verdict = compare_outputs(kernel, results);
  SpecialValues rule = allowances_.special_values;
  if (rule == SpecialValues::AsTheOpSays) {
    // Right kernels may leave an interval on special values.
    const bool has_intervals =
        test_case.op->has_signature && own_bounds_for(*test_case.op, kernel) == nullptr;
    rule = has_intervals ? SpecialValues::Warn : SpecialValues::Fail;
  }
  if (rule == SpecialValues::Fail || !has_wrong_numbers(verdict) ||
      std::ranges::none_of(call_.inputs, has_special_value)) {
    return verdict;
  }
  return {.elements = verdict.elements,
          .unproven_elements = verdict.elements,
          .has_warning = rule == SpecialValues::Warn};
}

void Judge::name_allowance(const Kernel& kernel, const std::vector<TensorView>& results,
                           Verdict& verdict) const {
  if (!has_wrong_numbers(verdict)) return;
  const auto passes = [&](const Allowances& allowances) {
    const Verdict other = Judge(call_, allowances).judge(kernel, results);
    return !other.finding && other.unproven_elements < other.elements;
  };
  Allowances needed = allowances_;
  for (const NamedAllowance& each : kNamedAllowances) needed.*each.flag = true;
  if (!passes(needed)) return;
  std::vector<std::string_view> names;
  for (const NamedAllowance& each : kNamedAllowances) {
    if (allowances_.*each.flag) continue;
    needed.*each.flag = false;
    if (passes(needed)) continue;
    needed.*each.flag = true;
    names.push_back(each.name);
  }
  if (names.empty()) return;
  verdict.finding->message +=
      fmt::format(". This case passes with --allow {}", fmt::join(names, ","));
}

Verdict Judge::compare_outputs(const Kernel& kernel, const std::vector<TensorView>& results) {
  const Case& test_case = *call_.test_case;
  const Expectation& expectation = expectation_for(kernel);
  if (results.size() < fewest_results(call_, kernel) || results.size() > expectation.size()) {
    return shape_failure(fmt::format("returned {} tensors, but the op has {}", results.size(),
                                     count_returned(test_case)));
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
    const bool trusts_poison = !test_case.op->has_signature || size_of(comparable[i]->dtype) > 1 ||
                               comparable[i]->data == call_.outputs[i].data;
    compare({expectation[i], alternative, allowances_, kernel.is_own(), trusts_poison},
            *comparable[i], label, verdict);
    verdict.notes.insert(expectation[i].notes.begin(), expectation[i].notes.end());
    if (verdict.finding) verdict.finding->message += test_case.op->advice_on(i, *comparable[i]);
  }
  return verdict;
}

}  // namespace assay
