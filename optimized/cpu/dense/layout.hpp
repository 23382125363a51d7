#pragma once

#include <array>
#include <cstdint>

#include "assay/view.hpp"
#include "dense/tile.hpp"

// How a tensor is cut up. The slices along the reduced dims go in groups, which are finished one at
// a time, and a group is a run of tiles. The cuts depend on shapes and strides, and never on
// addresses or the thread count, so neither do the results.
namespace assay::cpu {

inline constexpr int kMaxOperands = 4;

/// The most that a tile of a staged operand takes, padding included.
inline constexpr std::int64_t kStagingBytes = 16 << 10;

/// The operands of an op, by position.
struct Problem {
  /// Whether it reads operand 0 and writes one value per slice to operand 1. Other ops write
  /// operand 0.
  bool is_reduction() const { return contains(per_slice, 1); }

  /// All views have the same shape, except that those with one value per slice have `dims` reduced.
  /// The first has the full shape, and the loops follow its memory order.
  std::array<const TensorView*, kMaxOperands> operands{};
  unsigned per_slice = 0;  ///< Bit k is set if operand k has one value per slice.
  DimMask dims = 0;
  int sweeps = 1;                 ///< How many passes the op makes over a group.
  bool widens = false;            ///< Whether its loops exist only for the accumulator types.
  bool rereads_tiles = false;     ///< Whether it may use a pass that reads each tile twice.
  bool takes_short_rows = false;  ///< Whether it has a loop for Layout::short_rows.
};

using Offsets = std::array<std::int64_t, kMaxOperands>;

struct Axis {
  std::int64_t size;
  Offsets strides;  ///< In bytes, for each operand.
};

struct Axes {
  /// The byte offsets of the element at `position`, with the first axis varying fastest.
  Offsets offsets(std::int64_t position) const;
  std::int64_t positions() const;

  std::array<Axis, kMaxRank> axes;
  int count = 0;
};

/// An axis in pieces of `step` elements. The last piece takes what is left.
struct AxisSplit {
  std::int64_t length(std::int64_t piece) const {
    return piece + 1 == pieces ? size - piece * step : step;
  }

  std::int64_t size;
  std::int64_t step;
  std::int64_t pieces;
};

struct Layout {
  /// The first operand is not empty.
  Layout(const Problem& problem, std::int64_t vector_bytes);

  Axis along;   ///< The reduced axis within a tile.
  Axis across;  ///< The kept axis within a tile.
  Axes outer_reduced;
  Axes outer_kept;
  AxisSplit along_cut;
  AxisSplit across_cut;
  std::int64_t groups;
  std::int64_t tiles;  ///< The number in each group.
  std::int64_t slice_length;
  std::int64_t group_bytes;  ///< Of one operand, once widened.

  bool rows;  ///< Whether vectors run along the slices, and not across them.
  /// Whether the layout is rows that may be shorter than a vector. A tile then has at least as many
  /// rows as a vector has lanes.
  bool short_rows;
  bool cached;          ///< Whether a group stays in the cache from one pass to the next.
  unsigned staged = 0;  ///< Bit k is set if the loops see operand k through a buffer.
  DType loop_dtype;     ///< What the loops read and write.
  std::int64_t real_size;
  std::int64_t lanes;
};

}  // namespace assay::cpu
