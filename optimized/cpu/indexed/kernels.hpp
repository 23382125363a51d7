#pragma once

#include <cstdint>
#include <span>

#include "base/caches.hpp"
#include "base/streaming.hpp"
#include "indexed/bag_list.hpp"
#include "indexed/operands.hpp"

// The vector loops over rows. Each runs on one thread and needs at least one column. No result
// depends on alignment.
namespace assay::cpu {

inline bool is_worth_streaming(const OutputView& out) {
  return outgrows_cache(out.numel() * size_of(out.dtype));
}

template <class Void>
bool is_whole_lines(const BasicMatrix<Void>& rows) {
  const auto bits = reinterpret_cast<std::intptr_t>(rows.data) | rows.row_bytes() |
                    rows.pitch * size_of(rows.dtype);
  return bits % kLineBytes == 0;
}

/// How many rows to prefetch ahead when each step moves `bytes`, which come from the cache or lie
/// in order. More would only crowd the L1 cache.
constexpr std::int64_t lookahead_for(std::int64_t bytes) {
  constexpr std::int64_t kBytesAhead = 4 << 10, kMostRows = 16;
  return std::clamp<std::int64_t>(kBytesAhead / std::max(bytes, kLineBytes), 1, kMostRows);
}

/// The same for rows that come from memory. On average a row brings half a line more than its
/// bytes.
inline std::int64_t lookahead_beyond_cache(std::int64_t bytes) {
  return std::clamp<std::int64_t>(bytes_in_flight() / (bytes + kLineBytes / 2), 1, kLookahead);
}

inline bool is_cached(const Matrix& table) { return table.rows <= kCachedBytes / table.row_cost(); }

/// The same for random rows of `table`. Even from the cache, these must be prefetched twice as far
/// ahead.
inline std::int64_t lookahead_in(const Matrix& table, std::int64_t bytes) {
  return is_cached(table) ? lookahead_for(bytes / 2) : lookahead_beyond_cache(bytes);
}

/// Rows that are added in one chain. A bag then has at most 11 chains to add up, which
/// keeps the depth of its sum under 110.
inline constexpr std::int64_t kChainLength = 96;

struct SumOptions {
  bool mean = false;
  bool streaming = false;
  /// Helps where bags are so short that the output is most of the memory traffic.
  bool prefetch_output = false;
  /// What each sum starts from. With -0, a bag of one row keeps that row's signed zeros.
  float start = 0;
};

/// Row b of `out` becomes the sum of bag b's scaled rows, within 110 u of their summed magnitudes.
/// `out` has the table's dtype, or f32 to keep a 16-bit sum unrounded. Throws BadValue on a bad
/// row.
void sum_bags(const Matrix& table, const BagRows& bags, const OutputMatrix& out,
              const SumOptions& options);

/// In each column the first row wins unless a later one is greater. An empty bag gives 0 and -1.
void max_bags(const Matrix& table, const BagBlock& block, const OutputMatrix& out,
              const OutputMatrix& winners);

/// `out[i]` becomes the dot product of the rows `table[block.rows[i]]` and `other[bag of i]`.
void dot_bags(const Matrix& table, const BagBlock& block, const Matrix& other, double* out);

/// Row `source` of a gradient, times `scale`, is added to row `key` of the result.
struct Term {
  std::int64_t key, source;
  double scale;
};

/// Adds rows of `from`, which has unit stride, to the row-major `sums` of its wide dtype. Their
/// first row is that of `first_key`.
void add_rows(const Matrix& from, std::span<const Term> terms, std::int64_t first_key, void* sums);

/// Rounds `count` sums to `dtype`.
void write_sums(const void* sums, std::int64_t count, DType dtype, void* to, bool streaming);

struct Piece {
  const void* data;
  std::int64_t bytes;
};

/// Rows of `pieces` pieces and `bytes` bytes each, which start `pitch` bytes apart.
struct PieceRows {
  void* data;
  std::int64_t pieces, bytes, pitch;
};

/// Writes the pieces one after another into whole rows of `to`. None is empty.
void concatenate(std::span<const Piece> pieces, const PieceRows& to, bool streaming);

}  // namespace assay::cpu
