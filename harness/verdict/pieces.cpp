#include "harness/verdict/pieces.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "harness/case/traverse.hpp"
#include "harness/edit/layout.hpp"
#include "harness/memory/guarded_buffer.hpp"
#include "harness/memory/poison.hpp"
#include "harness/op/op.hpp"

namespace assay {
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

/// Along the longest independent axis, with no length yet.
std::optional<Split> find_split(const Case& test_case) {
  const std::vector<Axis> axes = test_case.op->axes(test_case);
  const auto usable_extent = [](const Axis& axis) { return axis.locate ? axis.extent : 0; };
  const auto axis = std::ranges::max_element(axes, {}, usable_extent);
  if (axis == axes.end() || usable_extent(*axis) < 2) return std::nullopt;
  return Split{
      [index = axis - axes.begin()](const Case& each) { return each.op->axes(each)[index]; },
      axis->extent, 0};
}

/// One piece for each thread, unless the case is small or the pieces would repeat too much work.
std::optional<Split> split_for_threads(const Case& test_case, int threads) {
  constexpr std::int64_t kFewestElements = std::int64_t{1} << 23;
  // The oracle of a declared op is one Python process.
  if (test_case.op->is_declared || largest_operand(test_case) < kFewestElements)
    return std::nullopt;
  if (std::optional<Split> split = split_for_oracle(test_case)) return split;
  std::optional<Split> split = find_split(test_case);
  if (!split) return std::nullopt;
  const std::vector<OperandPosition> places = split->axis_of(test_case).locate(0);
  std::int64_t cut = 0, uncut = 1;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    (std::ranges::count(places, i, &OperandPosition::operand) > 0 ? cut : uncut) +=
        test_case.operand(i).numel();
  }
  const std::int64_t pieces = std::min<std::int64_t>(threads, cut / uncut);
  if (pieces < 2) return std::nullopt;
  split->length = (split->extent + pieces - 1) / pieces;
  return split;
}

/// A piece cannot show that a whole result has the wrong shape.
std::optional<Finding> find_wrong_type(const Call& call, const std::vector<TensorView>& results) {
  for (std::size_t i = 0; i < std::min(results.size(), call.outputs.size()); ++i) {
    if (results[i].type() == call.outputs[i].type()) continue;
    return Finding{FailureKind::Shape,
                   fmt::format("{} is {}, but should be {}", call.test_case->outputs[i].name,
                               to_string(results[i].type()), to_string(call.outputs[i].type()))};
  }
  return std::nullopt;
}

/// Adds the verdict of the piece at `begin` to `total`. False if it has failed.
bool add_verdict(Verdict verdict, const Split& split, std::int64_t begin, Verdict& total) {
  if (verdict.finding) {
    verdict.finding->message +=
        fmt::format(", counting from position {} of an axis of {}", begin, split.extent);
    total = std::move(verdict);
    return false;
  }
  total.elements += verdict.elements;
  total.unproven_elements += verdict.unproven_elements;
  total.sampled_elements += verdict.sampled_elements;
  total.worst_error_share = std::max(total.worst_error_share, verdict.worst_error_share);
  total.total_bound += verdict.total_bound;
  total.total_size += verdict.total_size;
  total.has_warning = total.has_warning || verdict.has_warning;
  total.notes.merge(verdict.notes);
  return true;
}

bool add_piece(const Call& call, const Kernel& kernel, const std::vector<TensorView>& results,
               const Allowances& allowances, const Split& split, std::int64_t begin,
               Verdict& total) {
  const Piece piece(call, split.axis_of, begin, std::min(begin + split.length, split.extent));
  return add_verdict(Judge(piece.call(), allowances).judge(kernel, piece.cut(results)), split,
                     begin, total);
}

template <class Bits>
bool holds_bits(const TensorView& view, std::uint64_t bits) {
  const std::span elements(static_cast<const Bits*>(view.data), view.numel());
  return std::ranges::find(elements, static_cast<Bits>(bits)) != elements.end();
}

bool has_unwritten_element(const TensorView& result) {
  if (!is_float(result.dtype) || is_float8(result.dtype) || !result.is_contiguous()) return false;
  const std::uint64_t poison = kOutputPoison.bits(result.dtype);
  switch (size_of(result.dtype)) {
    case 2: return holds_bits<std::uint16_t>(result, poison);
    case 4: return holds_bits<std::uint32_t>(result, poison);
    default: return holds_bits<std::uint64_t>(result, poison);
  }
}

}  // namespace

Piece::Piece(const Call& whole, const AxisFinder& axis_of, std::int64_t begin, std::int64_t end)
    : whole_(whole), case_(*whole.test_case), call_{&case_, whole.inputs, whole.outputs} {
  const Axis axis = axis_of(case_);
  places_ = axis.locate(begin);
  axis.erase(case_, end, axis.extent);
  axis_of(case_).erase(case_, 0, begin);
  refit_outputs(case_);
  for (const OperandPosition& place : places_) {
    if (place.operand < call_.inputs.size()) {
      narrow(call_.inputs[place.operand], place, case_.operand(place.operand));
      copy_around_untouched_pages(place.operand);
    } else {
      narrow(call_.outputs[place.operand - call_.inputs.size()], place,
             case_.operand(place.operand));
    }
  }
}

void Piece::copy_around_untouched_pages(std::size_t input) {
  const std::int64_t untouched = untouched_bytes(whole_.test_case->inputs[input]);
  TensorView& view = call_.inputs[input];
  if (untouched == 0 || view.numel() > kMostWholeElements) return;
  const auto* const filled = static_cast<const std::byte*>(whole_.inputs[input].data) + untouched;
  const std::int64_t size = size_of(view.dtype);
  std::byte* const copy = copies_.emplace_back(view.numel() * size).data();
  std::int64_t at = 0;
  for_each_element(view, [&](const void* element) {
    if (element >= filled) std::memcpy(copy + at, element, size);
    at += size;
  });
  view = contiguous_view(copy, view.dtype, view.sizes);
}

std::vector<TensorView> Piece::cut(std::vector<TensorView> results) const {
  for (const OperandPosition& place : places_) {
    if (place.operand < call_.inputs.size()) continue;
    const std::size_t output = place.operand - call_.inputs.size();
    // A result of the wrong shape is not cut, so that it fails the shape check.
    if (output < results.size() && results[output].sizes == whole_.outputs[output].sizes) {
      narrow(results[output], place, case_.operand(place.operand));
    }
  }
  return results;
}

std::optional<Split> split_for_oracle(const Case& test_case) {
  const std::int64_t most = test_case.op->most_elements_at_once(test_case);
  if (most == 0 || largest_operand(test_case) <= most) return std::nullopt;
  std::optional<Split> split = find_split(test_case);
  if (!split) return std::nullopt;
  const std::vector<OperandPosition> places = split->axis_of(test_case).locate(0);
  std::int64_t largest_cut = 0, largest_uncut = 0;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    std::int64_t& largest =
        std::ranges::count(places, i, &OperandPosition::operand) > 0 ? largest_cut : largest_uncut;
    largest = std::max(largest, test_case.operand(i).numel());
  }
  // Each piece reads the uncut operands again, so a piece is not made much smaller than they are.
  const std::int64_t wanted = std::max(most, largest_uncut / 4);
  if (largest_cut <= wanted) return std::nullopt;
  split->length = std::max<std::int64_t>(wanted / (largest_cut / split->extent), 1);
  return split;
}

Verdict judge_every_piece(const Call& call, const Kernel& kernel,
                          const std::vector<TensorView>& results, const Allowances& allowances,
                          const Split& split) {
  Verdict total{find_wrong_type(call, results)};
  if (total.finding) return total;
  for (std::int64_t begin = 0; begin < split.extent; begin += split.length) {
    if (!add_piece(call, kernel, results, allowances, split, begin, total)) break;
  }
  return total;
}

ParallelJudge::ParallelJudge(const Call& call, const Allowances& allowances, int threads,
                             ParallelFor parallel_for)
    : call_(call),
      parallel_for_(std::move(parallel_for)),
      split_(split_for_threads(*call.test_case, threads)) {
  if (!split_) judges_.emplace_back(call, allowances);
  for (std::int64_t begin = 0; split_ && begin < split_->extent; begin += split_->length) {
    pieces_.emplace_back(call, split_->axis_of, begin,
                         std::min(begin + split_->length, split_->extent));
    judges_.emplace_back(pieces_.back().call(), allowances);
  }
}

Verdict ParallelJudge::judge(const Kernel& kernel, const std::vector<TensorView>& results) {
  if (!split_) {
    Verdict verdict = judges_.front().judge(kernel, results);
    judges_.front().name_allowance(kernel, results, verdict);
    return verdict;
  }
  // Only the first, because libraries leave the shapes of some others unspecified.
  Verdict total{results.empty() ? std::nullopt : find_wrong_type(call_, {results.front()})};
  if (total.finding) return total;

  std::vector<Verdict> verdicts(pieces_.size());
  parallel_for_(pieces_.size(), [&](std::size_t i) {
    verdicts[i] = judges_[i].judge(kernel, pieces_[i].cut(results));
  });
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    if (add_verdict(std::move(verdicts[i]), *split_, static_cast<std::int64_t>(i) * split_->length,
                    total))
      continue;
    judges_[i].name_allowance(kernel, pieces_[i].cut(results), total);
    break;
  }
  return total;
}

bool is_too_large_to_judge(const Case& test_case) {
  return largest_operand(test_case) > kMostWholeElements;
}

Verdict judge_some_pieces(const Call& call, const Kernel& kernel,
                          const std::vector<TensorView>& results, const Allowances& allowances) {
  const Case& test_case = *call.test_case;
  std::optional<Split> split = find_split(test_case);
  if (!split) return Judge(call, allowances).judge(kernel, results);
  split->length =
      std::max<std::int64_t>(kPieceElements / (largest_operand(test_case) / split->extent), 1);
  Verdict total;
  for (int third = 3; third >= 0; --third) {
    const std::int64_t begin = (split->extent - split->length) * third / 3;
    if (!add_piece(call, kernel, results, allowances, *split, begin, total)) return total;
  }
  const std::int64_t proven = std::exchange(total.elements, 0) - total.unproven_elements;
  for (std::size_t i = 0; i < results.size(); ++i) {
    total.elements += results[i].numel();
    if (!test_case.op->is_overwritten(i) && has_unwritten_element(results[i])) {
      return {Finding{FailureKind::Memory, operand_label(test_case, test_case.inputs.size() + i) +
                                               " is left partly unwritten"}};
    }
  }
  total.unproven_elements = std::max<std::int64_t>(total.elements - proven, 0);
  total.notes["pieces"] =
      "Of a case with over 2^26 elements in one operand, four pieces are judged, and the rest "
      "counts as unproven.";
  return total;
}

}  // namespace assay
