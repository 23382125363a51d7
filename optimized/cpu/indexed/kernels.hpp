#pragma once

#include <cstdint>
#include <span>

#include "indexed/bag_list.hpp"
#include "indexed/operands.hpp"

// The vector loops over rows. Each runs on one thread, trusts its row numbers and needs at least
// one column. No result depends on alignment.
namespace assay::cpu {

inline constexpr std::int64_t kLineBytes = 64;

/// An output this large would push itself out of a last-level cache before anything read it, so it
/// is written with streaming stores, which do not first fetch the lines that they overwrite.
inline constexpr std::int64_t kStreamingBytes = 16 << 20;

/// How many rows to prefetch ahead when each step reads `bytes`: enough lines to cover the latency
/// of memory, but few enough to wait in the L1 cache.
inline std::int64_t lookahead_for(std::int64_t bytes) {
  constexpr std::int64_t kBytesAhead = 4 << 10;
  return std::clamp<std::int64_t>(kBytesAhead / std::max(bytes, kLineBytes), 1, kMaxLookahead);
}

struct SumOptions {
  bool mean = false;
  bool streaming = false;
  /// What each sum starts from. With -0, a bag of one row keeps that row's signed zeros.
  float start = 0;
};

/// Row b of `out` becomes the sum of bag b's scaled rows, within 110 u of their summed magnitudes.
/// `out` has the table's dtype, or f32 to keep a 16-bit sum unrounded.
void sum_bags(const Matrix& table, const BagBlock& block, const OutputMatrix& out,
              const SumOptions& options);

/// In each column the first row wins unless a later one is greater. An empty bag gives 0 and -1.
void max_bags(const Matrix& table, const BagBlock& block, const OutputMatrix& out,
              const OutputMatrix& winners);

/// `out[i]` becomes the dot product of the rows `table[block.rows[i]]` and `other[bag of i]`.
void dot_bags(const Matrix& table, const BagBlock& block, const Matrix& other, double* out);

struct Piece {
  const void* data;
  std::int64_t bytes;
};

/// Writes the pieces one after another, with `gap` untouched bytes between two. None is empty.
void concatenate(std::span<const Piece> pieces, void* to, std::int64_t gap, bool streaming);

}  // namespace assay::cpu
