#pragma once

#include <span>

#include "assay/view.hpp"
#include "base/axes.hpp"
#include "base/cut.hpp"

// How the slices of a tensor are shared out. A team of threads folds a unit, which is one slice or
// one pack of neighbouring slices. It goes in rounds, in each of which a thread holds a few packs.
// A block takes a tile of units. Long units are split into parts, for several blocks.
namespace assay::cuda {

enum class Shape : std::uint8_t {
  ShortRows,  ///< Packs lie along slices of one run, and a thread holds one.
  Rows,       ///< Packs lie along the slices.
  Columns,    ///< Packs lie across the slices.
};

/// Four packs for each thread keep enough bytes in flight to fill the memory bus.
constexpr int packs_per_round(Shape shape) { return shape == Shape::ShortRows ? 1 : 4; }

/// The most results that are merged one after another, which bounds the rounding error.
inline constexpr int kLongestChain = 16;

struct DenseOperand {
  const TensorView* view;
  char* address;  ///< As kernels see it.
  /// Whether it has one element for each slice, and so lacks the reduced dims or has size 1 there.
  bool per_slice = false;
};

struct DenseProblem {
  /// The first one is not per slice, and its memory order is followed.
  std::span<const DenseOperand> operands;
  DimMask dims = 0;
  bool has_packs = true;
  int processors = 1;
  std::int64_t partial_bytes = 0;  ///< What one part of a slice stores for the others.
};

struct SweepPlan {
  Shape shape = Shape::Rows;
  Axis run;  ///< The axis that is cut into packs.
  Cut cut;
  Axes kept;     ///< The other axes that tell slices apart.
  Axes reduced;  ///< The other axes within a slice.
  std::int64_t slice_length = 0;
  /// Whether full packs are whole accesses, and are found with one 32-bit division at most.
  bool has_regular_packs = false;

  std::int64_t units = 0;
  std::int64_t steps = 0;  ///< Packs in a unit.
  int team_bits = 0;       ///< log2 of the threads in a team.
  std::int64_t tiles = 0;
  std::int64_t rounds = 0;  ///< For a whole unit.
  std::int64_t parts = 1;   ///< Into which a unit is split for folding.
  /// The parts into which a unit is split for writing. Each of these first merges the results of
  /// all the folding parts, so there are fewer of them.
  std::int64_t writing_parts = 1;
};

SweepPlan make_plan(const DenseProblem& problem);

}  // namespace assay::cuda
