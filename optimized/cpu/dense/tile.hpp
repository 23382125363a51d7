#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "assay/dtype.hpp"

// What passes between the code that walks a tensor, which is compiled once, and the vector loops,
// which are compiled for each target and dtype.
namespace assay::cpu {

inline constexpr std::int64_t kCacheLine = 64;

/// The prefetch distance: about what memory delivers to a fast core during the latency of one read.
/// A prefetched line that is evicted from L1 before use stays in L2, from where the hardware
/// fetches it in time.
inline constexpr std::int64_t kPrefetchBytes = 8 << 10;
/// The same for each of four streams.
inline constexpr std::int64_t kStreamPrefetchBytes = kPrefetchBytes / 4;
/// Further ahead than kPrefetchBytes, so that the page is in the TLB before a prefetch needs it.
inline constexpr std::int64_t kPagesAhead = 8;

/// One value for each slice of a group, such as its maximum, in the accumulator type.
struct alignas(kCacheLine) SliceValues {
  /// A page: shorter runs across the slices would keep the hardware prefetcher from starting.
  static constexpr std::int64_t kBytes = 4096;

  template <class R>
  R* values() {
    return reinterpret_cast<R*>(bytes.data());
  }
  template <class R>
  const R* values() const {
    return reinterpret_cast<const R*>(bytes.data());
  }

  /// Has extra room for a last group that includes the remainder, and for loops that run in whole
  /// vectors.
  std::array<std::byte, kBytes + 5 * kCacheLine> bytes;
};

/// An operand's part of a tile: lines of adjacent elements. Distances are in bytes.
struct Lines {
  std::byte* data;
  std::int64_t pitch;
  std::int64_t ahead;  ///< From each element to the one that is prefetched beside it.
};

inline constexpr int kMaxInputs = 3;

/// A block of elements. Its lines hold at least one whole vector each, except for short rows.
struct Tile {
  std::array<Lines, kMaxInputs> in;
  Lines out;
  std::int64_t lines;
  std::int64_t length;
  bool prefetches;  ///< Whether prefetching pays. It does not within the cache.
  bool streams;     ///< Whether the output bypasses the cache.
};

/// The most lines in a tile of short columns.
inline constexpr std::int64_t kMostShortLines = 64;

/// The most lines that the loop over columns sums within its error bound.
inline constexpr std::int64_t kMostColumnLines = 256;

inline constexpr int kMaxResults = 3;

/// Whether a fold also stores its terms, so that the map need not compute them again.
enum class SaveTerms : std::uint8_t { No, Yes };

/// One sweep over a group of slices, which either folds each slice into `results` or maps each
/// element to the output. `given` holds what earlier sweeps found.
struct Pass {
  using Kernel = void (*)(const Tile& tile, const SliceValues* given, SliceValues* results);

  Kernel rows;     ///< For tiles with one slice in each line.
  Kernel columns;  ///< For tiles with one element of every slice in each line.
  /// Folds only: adds the results of a later part of the same slices to those of an earlier one.
  void (*merge)(SliceValues* earlier, const SliceValues* later, std::int64_t slices) = nullptr;
  int inputs = 0;
  int results = 0;
  bool is_compute_bound =
      false;                 ///< Whether a fold goes through its lines in order, as one stream.
  bool saves_terms = false;  ///< Whether a fold also writes its terms to the output, unrounded.
  bool reads_twice = false;  ///< Whether it sweeps each tile twice.
  bool is_whole_op = false;  ///< Whether a map does its own folds, on a group of one tile.
};

/// All of an op's work on a tile of whole rows. `scratch` has room for one row, once widened.
using RowsKernel = void (*)(const Tile& tile, std::byte* scratch);

/// An op that finds one value for each column, and writes it to every line of the output. `values`
/// has one for each column of the tile, in the accumulator type and in whole, aligned vectors.
struct WideColumnKernels {
  /// Folds the tile's lines, or without `merge`, takes the input's one line.
  void (*collect)(const Tile& tile, std::byte* values);
  void (*merge)(std::byte* earlier, const std::byte* later, std::int64_t columns);
  /// First finishes `values` in place, as the results of slices of `slice_length`.
  void (*write)(const Tile& tile, std::byte* values, std::int64_t slice_length);
};

/// A block of an operand, with any strides. Distances are in bytes.
struct Strided {
  std::byte* data;
  std::int64_t pitch;
  std::int64_t step;
  std::int64_t lines;
  std::int64_t length;
};

/// Copies a block to and from a buffer of unit-stride lines, in the accumulator type.
struct Staging {
  using Copy = void (*)(const Strided& block, std::byte* buffer, std::int64_t buffer_pitch);

  Copy gather;
  Copy scatter;
};

}  // namespace assay::cpu
