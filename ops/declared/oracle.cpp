#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "backends/libtorch/aten.hpp"
#include "harness/case/case_text.hpp"
#include "harness/op/problem.hpp"
#include "harness/verdict/compare.hpp"
#include "harness/verdict/pieces.hpp"
#include "ops/declared/declared_op.hpp"
#include "ops/intervals/evaluate.hpp"

namespace assay::ops::declared {
namespace {

ExpectedOutput unproven_output(const TensorType& type) {
  return {type, allocate_tensor({DType::F64, type.sizes}),
          Bounds(product(type.sizes), Bound::unproven())};
}

void add_notes(const std::string& op, bool is_gradient, const intervals::Evaluation& evaluation,
               Notes& notes) {
  for (const std::string& aten_op : evaluation.ops_without_rule) {
    notes[op + aten_op] = fmt::format(
        "{}: {} has no rule, so what depends on it has only a statistical bound.", op, aten_op);
  }
  if (!evaluation.open_branch.empty()) {
    notes[op + " branch"] = fmt::format(
        "{}: some cases are unproven, for the reference reads a value that rounding can change: "
        "{}. "
        "torch.where has no such limit.",
        op, evaluation.open_branch);
  }
  if (evaluation.has_16_bit_arithmetic && is_gradient) {
    notes[op + " 16-bit"] =
        op +
        ": autograd does 16-bit arithmetic in the reference, which widens the bounds. Cast each "
        "input to f32 once, before it is indexed or used again.";
  } else if (evaluation.has_16_bit_arithmetic) {
    notes[op + " 16-bit"] =
        op +
        ": the reference does 16-bit arithmetic, which permits a rounding at each step and so "
        "widens "
        "the bounds. Compute in f32, with x.float(), and cast only where a kernel may round.";
  }
}

bool lies_within(const ExpectedOutput& expected, const TensorView& result,
                 const Allowances& allowances) {
  Verdict verdict;
  compare({expected, nullptr, allowances, false}, result, [] { return std::string(); }, verdict);
  return !verdict.finding;
}

}  // namespace

/// The reference's own result must lie in its intervals. If it does not, it is run again on f64
/// inputs, which tells a PyTorch kernel that is too coarse from a rule that is too tight.
void DeclaredOp::check_against_itself(const Call& call, const Allowances& allowances,
                                      Expectation& expectation) const {
  const auto is_within = [&](const ExpectedOutput& output) {
    return lies_within(output, output.in_case_dtype->view, allowances);
  };
  if (std::ranges::all_of(expectation, is_within) ||
      std::ranges::any_of(call.inputs, has_special_value))
    return;

  // A problem's answer may call the same 16-bit kernels as its model, however coarse they are.
  if (as_problem(*this) != nullptr && size_of(call.test_case->dtype()) == 2) {
    expectation = unproven(call, "coarse",
                           name +
                               ": in some cases PyTorch's own 16-bit kernels round inside an op, "
                               "and leave the bound. Those cases are unproven.");
    return;
  }

  std::vector<OwnedTensor> copies, wide_results;
  Call wide = call;
  for (TensorView& input : wide.inputs) {
    if (is_float(input.dtype) && !is_float8(input.dtype))
      input = copies.emplace_back(copy_as(DType::F64, input, std::identity())).view;
  }
  try {
    wide_results = run_python(wide, {{"action", "run"}}).tensors;
  } catch (const DefinitionError&) {
    wide_results.clear();
  }
  for (std::size_t i = 0; i < expectation.size(); ++i) {
    ExpectedOutput& output = expectation[i];
    if (is_within(output)) continue;
    if (i < wide_results.size()) {
      const TensorView result = wide_results[i].view;
      const OwnedTensor narrow = is_float(output.type.dtype)
                                     ? copy_as(output.type.dtype, result, std::identity())
                                     : wide_results[i];
      if (lies_within(output, narrow.view, allowances)) continue;
    }
    output = unproven_output(output.type);
    output.notes[name + " self-check"] = fmt::format(
        "{}: the reference's own {} lies outside the bound that assay derived. That is assay's "
        "fault, so it is unproven in: {}",
        name, outputs[i], to_string(*call.test_case));
  }
}

Expectation DeclaredOp::unproven(const Call& call, const std::string& topic,
                                 std::string note) const {
  Expectation expectation;
  for (const OutputView& output : call.outputs)
    expectation.push_back(unproven_output(output.type()));
  expectation.front().notes[name + " " + topic] = std::move(note);
  return expectation;
}

Expectation DeclaredOp::expect(const Call& call, Oracle, const Allowances& allowances) const {
  Expectation expectation;
  if (count_elements(*call.test_case) > kMostEvaluatedElements) {
    return unproven(
        call, "size",
        fmt::format("{}: a case of more than {} elements that has no independent dim is unproven.",
                    name, kMostEvaluatedElements));
  }
  DefinitionSession::Answer answer = record(call);
  intervals::Evaluation evaluation;
  try {
    aten::run_without_autograd([&] {
      evaluation = intervals::evaluate(answer.trace, call.inputs,
                                       {.case_dtype = call.test_case->dtype(),
                                        .ftz = allowances.ftz,
                                        .tf32 = allowances.tf32,
                                        .fast_math = allowances.fast_math,
                                        .rounded_operands = allowances.rounded_operands,
                                        .logsumexp = allowances.logsumexp});
    });
  } catch (const std::runtime_error& error) {
    return unproven(
        call, "error",
        fmt::format("{}: assay could not derive a bound, which is its own fault: {}. Unproven: {}",
                    name, error.what(), to_string(*call.test_case)));
  }
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    Enclosure& enclosure = evaluation.outputs.at(i);
    // The view is only read.
    const OwnedTensor values{
        contiguous_view(const_cast<double*>(enclosure.value.data()), DType::F64, enclosure.sizes),
        enclosure.owner};
    expectation.push_back({call.outputs[i].type(), values, {}, std::move(enclosure)});
    if (is_declared) expectation.back().in_case_dtype = std::move(answer.tensors.at(i));
  }
  // Autograd gives NaN where a gradient has no value or is infinite, and a formula by hand need
  // not.
  for (ExpectedOutput& output : expectation) output.nan_is_undefined = gradient_of.has_value();
  if (is_declared) check_against_itself(call, allowances, expectation);
  if (call.test_case->dtype() == DType::F64 &&
      answer.trace.find("\"float32\"") < answer.trace.find('\0')) {
    expectation.front().notes[name + " f32"] =
        name +
        ": the reference holds f32 tensors, so f64 cases are checked only to f32's precision "
        "there. Widen with x.to(torch.promote_types(x.dtype, torch.float32)).";
  }
  if (allowances.strict)
    expectation.front().notes["strict"] =
        "--strict does not tighten the bounds of declared ops, nor those of the norms.";
  add_notes(name, gradient_of.has_value(), evaluation, expectation.front().notes);
  // The catalogue permits such roundings on purpose, and users cannot act on the advice.
  if (!is_users()) expectation.front().notes.erase(name + " 16-bit");
  return expectation;
}

std::int64_t DeclaredOp::flops(const Call& call) const {
  const std::optional<Split> split = split_for_oracle(*call.test_case);
  if (!split)
    return count_elements(*call.test_case) > kMostEvaluatedElements
               ? 0
               : intervals::count_flops(record(call).trace);
  const std::int64_t one = flops(Piece(call, split->axis_of, 0, 1).call());
  if (split->extent == 2) return 2 * one;
  // Work on the uncut operands is done once, however many positions there are.
  return one + (flops(Piece(call, split->axis_of, 0, 2).call()) - one) * (split->extent - 1);
}

}  // namespace assay::ops::declared
