#include "fuzz/run/pieces.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/case/traverse.hpp"
#include "harness/edit/layout.hpp"
#include "harness/memory/poison.hpp"
#include "harness/op/op.hpp"

namespace assay::fuzz {
namespace {

constexpr std::int64_t kMostWholeElements = std::int64_t{1} << 26;
constexpr std::int64_t kPieceElements = std::int64_t{1} << 20;

std::int64_t largest_operand(const Case& test_case) {
  std::int64_t largest = 0;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    largest = std::max(largest, test_case.operand(i).numel());
  }
  return largest;
}

template <class View>
void narrow(View& view, const OperandPosition& place, const Operand& piece) {
  view.data = view.address(place.position * view.strides[place.dim]);
  view.sizes = piece.sizes;
}

Verdict judge_piece(const Call& call, const Kernel& kernel, std::vector<TensorView> results,
                    const Allowances& allowances, std::size_t axis, std::int64_t begin,
                    std::int64_t end) {
  const Op& op = *call.test_case->op;
  const Axis whole = op.axes(*call.test_case)[axis];
  Case test_case = *call.test_case;
  whole.erase(test_case, end, whole.extent);
  op.axes(test_case)[axis].erase(test_case, 0, begin);
  refit_outputs(test_case);

  Call piece{&test_case, call.inputs, call.outputs};
  for (const OperandPosition& place : whole.locate(begin)) {
    const Operand& operand = test_case.operand(place.operand);
    if (place.operand < piece.inputs.size()) {
      narrow(piece.inputs[place.operand], place, operand);
      continue;
    }
    const std::size_t output = place.operand - piece.inputs.size();
    // A result of the wrong type is not cut, so that it fails the shape check.
    if (output < results.size() && results[output].type() == call.outputs[output].type()) {
      narrow(results[output], place, operand);
    }
    narrow(piece.outputs[output], place, operand);
  }
  Verdict verdict = Judge(piece, allowances).judge(kernel, results);
  if (verdict.finding) {
    verdict.finding->message +=
        fmt::format(", counting from position {} of an axis of {}", begin, whole.extent);
  }
  return verdict;
}

template <class Bits>
bool holds_bits(const TensorView& view, std::uint64_t bits) {
  const std::span elements(static_cast<const Bits*>(view.data), view.numel());
  return std::ranges::find(elements, static_cast<Bits>(bits)) != elements.end();
}

bool has_unwritten_element(const TensorView& result) {
  if (!is_float(result.dtype) || !result.is_contiguous()) return false;
  const std::uint64_t poison = kOutputPoison.bits(result.dtype);
  switch (size_of(result.dtype)) {
    case 2: return holds_bits<std::uint16_t>(result, poison);
    case 4: return holds_bits<std::uint32_t>(result, poison);
    default: return holds_bits<std::uint64_t>(result, poison);
  }
}

}  // namespace

bool needs_pieces(const Case& test_case) { return largest_operand(test_case) > kMostWholeElements; }

Verdict judge_in_pieces(const Call& call, const Kernel& kernel,
                        const std::vector<TensorView>& results, const Allowances& allowances) {
  const Case& test_case = *call.test_case;
  const std::vector<Axis> axes = test_case.op->axes(test_case);
  const auto usable_extent = [](const Axis& axis) { return axis.locate ? axis.extent : 0; };
  const auto axis = std::ranges::max_element(axes, {}, usable_extent);
  if (axis == axes.end() || usable_extent(*axis) < 2) {
    return Judge(call, allowances).judge(kernel, results);
  }

  const std::int64_t length =
      std::max<std::int64_t>(kPieceElements / (largest_operand(test_case) / axis->extent), 1);
  Verdict total;
  std::int64_t proven = 0;
  for (int third = 3; third >= 0; --third) {
    const std::int64_t begin = (axis->extent - length) * third / 3;
    Verdict verdict =
        judge_piece(call, kernel, results, allowances, axis - axes.begin(), begin, begin + length);
    if (verdict.finding) return verdict;
    proven += verdict.elements - verdict.unproven_elements;
    total.worst_error_share = std::max(total.worst_error_share, verdict.worst_error_share);
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    total.elements += results[i].numel();
    if (has_unwritten_element(results[i])) {
      return {Finding{FailureKind::Memory, operand_label(test_case, test_case.inputs.size() + i) +
                                               " is left partly unwritten"}};
    }
  }
  total.unproven_elements = std::max<std::int64_t>(total.elements - proven, 0);
  return total;
}

}  // namespace assay::fuzz
