#include "dense/plan.hpp"

#include <cmath>

#include "base/grid.hpp"

namespace assay::cuda {
namespace {

/// A team this wide covers a 128-byte line with one access of whole packs.
constexpr int kLanesPerLine = 8;

/// Rows of up to this many packs get a thread for each. Longer ones fill most of a round of four.
constexpr int kMostShortPacks = 16;

/// Up to this many rounds take less time than the second launch that splitting needs.
constexpr int kMostUnsplitRounds = 3;

/// About as many blocks as are resident on a multiprocessor at once.
constexpr int kWantedBlocksPerProcessor = 4;

struct SplitAxes {
  std::vector<Axis> kept;
  std::vector<Axis> reduced;
};

SplitAxes split_axes(const DenseProblem& problem) {
  const Dims& sizes = problem.operands.front().view->sizes;
  SplitAxes split;
  for (int d = 0; d < sizes.size(); ++d) {
    const bool is_reduced = contains(problem.dims, d);
    Axis axis{.size = sizes[d]};
    for (std::size_t k = 0; k < problem.operands.size(); ++k) {
      const TensorView& view = *problem.operands[k].view;
      if (problem.operands[k].per_slice && is_reduced) continue;
      const auto own_dim = view.rank() == sizes.size() ? d : std::ssize(split.kept);
      axis.strides.at(k) = view.strides[own_dim] * size_of(view.dtype);
    }
    (is_reduced ? split.reduced : split.kept).push_back(axis);
  }
  return {simplify(split.kept), simplify(split.reduced)};
}

Axis take_first(std::vector<Axis>& axes) {
  if (axes.empty()) return {};
  const Axis first = axes.front();
  axes.erase(axes.begin());
  return first;
}

Cut cut_of(const DenseProblem& problem, const SweepPlan& plan, const SplitAxes& others) {
  if (!problem.has_packs) return cut_into_elements(plan.run.size);
  const auto of_full_operands = [&](auto get) {
    std::vector<decltype(get(0))> values;
    for (std::size_t k = 0; k < problem.operands.size(); ++k) {
      if (!problem.operands[k].per_slice) values.push_back(get(k));
    }
    return values;
  };
  const auto strides_of = [&](const Axis& axis) {
    return of_full_operands([&](std::size_t k) { return axis.strides.at(k); });
  };

  Alignment alignment(size_of(problem.operands.front().view->dtype));
  alignment.add_starts(
      of_full_operands([&](std::size_t k) { return problem.operands[k].address; }));
  for (const std::int64_t stride : strides_of(plan.run)) alignment.add_stride(stride);
  for (const Axis& axis : others.kept) alignment.add_starts(strides_of(axis));
  for (const Axis& axis : others.reduced) {
    if (plan.shape != Shape::Columns) {
      alignment.add_starts(strides_of(axis));
      continue;
    }
    for (const std::int64_t stride : strides_of(axis)) alignment.add_pitch(stride);
  }
  return cut_run(plan.run.size, alignment);
}

void share_out_rows(SweepPlan& plan) {
  plan.units = plan.kept.positions;
  plan.steps = plan.reduced.positions * plan.cut.packs;
  if (plan.steps <= kMostShortPacks && plan.reduced.positions == 1) plan.shape = Shape::ShortRows;
  const int team = threads_for(divide_up(plan.steps, packs_per_round(plan.shape)), kBlock);
  plan.team_bits = log2_of(std::max(team, plan.cut.lanes));
}

void share_out_columns(SweepPlan& plan) {
  plan.units = plan.kept.positions * plan.cut.packs;
  plan.steps = plan.reduced.positions;
  const int fewest_units = std::max(plan.cut.lanes, threads_for(plan.units, kLanesPerLine));
  plan.team_bits = log2_of(
      threads_for(divide_up(plan.steps, packs_per_round(plan.shape)), kBlock / fewest_units));
}

bool has_regular_packs(const SweepPlan& plan) {
  if (plan.cut.access != Access::Whole || plan.reduced.count > 1) return false;
  if (plan.shape == Shape::Columns || plan.reduced.positions == 1) return true;
  // The segments of a slice must all be cut alike, into full packs.
  return !plan.cut.is_peeled && plan.run.size * plan.run.strides[0] % kPackBytes == 0 &&
         plan.steps < std::int64_t{1} << 31;
}

/// Every writing part first reads the results of all folding parts. This is the largest product of
/// the two part counts that keeps those reads below a quarter of one pass over the input.
std::int64_t most_pairs_of_parts(const SweepPlan& plan, const DenseProblem& problem) {
  const std::int64_t width =
      problem.has_packs ? kPackBytes / size_of(problem.operands.front().view->dtype) : 1;
  const std::int64_t slices =
      (kBlock >> plan.team_bits) * (plan.shape == Shape::Columns ? width : 1);
  const std::int64_t tile_bytes = plan.rounds * packs_per_round(plan.shape) * kBlock * kPackBytes;
  return tile_bytes / 4 / (slices * problem.partial_bytes);
}

void split_into_parts(SweepPlan& plan, const DenseProblem& problem) {
  plan.tiles = divide_up(plan.units, kBlock >> plan.team_bits);
  plan.rounds = divide_up(plan.steps, std::int64_t{packs_per_round(plan.shape)} << plan.team_bits);
  if (plan.tiles == 0 || plan.rounds <= kMostUnsplitRounds) return;

  const auto without_empty_parts = [&](std::int64_t parts) {
    return divide_up(plan.rounds, divide_up(plan.rounds, std::max<std::int64_t>(parts, 1)));
  };
  const std::int64_t pairs = most_pairs_of_parts(plan, problem);
  const std::int64_t wanted = std::min<std::int64_t>(
      problem.processors * kWantedBlocksPerProcessor / plan.tiles, std::llround(std::sqrt(pairs)));
  plan.parts = without_empty_parts(std::max(wanted, divide_up(plan.rounds, kLongestChain)));
  plan.writing_parts = without_empty_parts(std::min(wanted, divide_up(pairs, plan.parts)));
}

}  // namespace

SweepPlan make_plan(const DenseProblem& problem) {
  SplitAxes axes = split_axes(problem);
  SweepPlan plan;
  plan.slice_length = Axes(axes.reduced).positions;
  const bool across =
      !axes.kept.empty() &&
      (axes.reduced.empty() || spacing(axes.kept.front()) < spacing(axes.reduced.front()));
  plan.shape = across ? Shape::Columns : Shape::Rows;
  plan.run = take_first(across ? axes.kept : axes.reduced);
  plan.kept = Axes(axes.kept);
  plan.reduced = Axes(axes.reduced);
  plan.cut = cut_of(problem, plan, axes);
  across ? share_out_columns(plan) : share_out_rows(plan);
  plan.has_regular_packs = has_regular_packs(plan);
  split_into_parts(plan, problem);
  return plan;
}

}  // namespace assay::cuda
