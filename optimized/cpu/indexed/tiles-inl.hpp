// A tile is as many columns of a row as a kernel keeps in registers while it goes through a bag.

#if defined(ASSAY_INDEXED_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_INDEXED_TILES_INL
#undef ASSAY_INDEXED_TILES_INL
#else
#define ASSAY_INDEXED_TILES_INL
#endif

#include <algorithm>
#include <cstdint>

#include "base/parallel.hpp"
#include "base/vectors-inl.hpp"
#include "indexed/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// The address of a row that may not exist, which is safe to prefetch. `pitch` is in bytes.
template <class T>
HWY_INLINE const T* unchecked_row(const T* first_row, std::uint64_t row, std::uint64_t pitch) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic must not overflow, and this may.
  return reinterpret_cast<const T*>(reinterpret_cast<std::uintptr_t>(first_row) + row * pitch);
}

/// Nothing is masked: the last vector of a short tile overlaps the one before it, and so does the
/// last tile of a row. Columns that are computed twice get the same value twice. One-lane tiles
/// serve any column stride.
template <class T, int kLaneCount, int kVectorCount>
class RowTile {
 public:
  using D = hn::CappedTag<Real<T>, kLaneCount>;
  static constexpr int kVectors = kVectorCount;
  static constexpr std::int64_t kColumns = std::int64_t{kLaneCount} * kVectors;
  static constexpr bool kStrided = kLaneCount == 1;
  static constexpr bool kCanStream = kLaneCount * sizeof(T) >= 16;

  explicit RowTile(std::int64_t columns)
      : last_vector_(std::min(columns, kColumns) - kLaneCount),
        last_tile_(std::max<std::int64_t>(columns - kColumns, 0)) {}

  std::int64_t bytes() const { return (last_vector_ + kLaneCount) * std::int64_t{sizeof(T)}; }

  /// Tiles are named by their first column.
  std::int64_t next(std::int64_t column) const { return std::min(column + kColumns, last_tile_); }
  bool is_last(std::int64_t column) const { return column == last_tile_; }

  /// Elements from the start of the tile to vector `k`.
  std::int64_t offset(int k, std::int64_t stride) const {
    if constexpr (kStrided) return k * stride;
    return k + 1 < kVectors ? std::int64_t{k} * kLaneCount : last_vector_;
  }

  template <class Out>
  HWY_INLINE void store_all(const hn::Vec<D> (&vectors)[kVectors], Out* to,
                            std::int64_t stride) const {
    HWY_UNROLL(8)
    for (int k = 0; k + 1 < kVectors; k += 2) {
      store_two(D(), vectors[k], to + offset(k, stride), vectors[k + 1],
                to + offset(k + 1, stride));
    }
    if constexpr (kVectors % 2 == 1)
      store(D(), vectors[kVectors - 1], to + offset(kVectors - 1, stride));
  }

  /// Only if kCanStream, and for rows of whole cache lines.
  HWY_INLINE void stream_all([[maybe_unused]] const hn::Vec<D> (&vectors)[kVectors],
                             [[maybe_unused]] T* to) const {
    if constexpr (kCanStream) {
      touch_page_ahead(to);
      if constexpr (sizeof(T) == 2 && kVectors % 2 == 0 && kLaneCount == kLanes<T>) {
        HWY_UNROLL(8)
        for (int k = 0; k < kVectors; k += 2) {
          store_pair(D(), vectors[k], vectors[k + 1], to + k * kLaneCount, true);
        }
      } else {
        HWY_UNROLL(8)
        for (int k = 0; k < kVectors; ++k) stream(D(), vectors[k], to + offset(k, 1));
      }
    }
  }

  /// A prefetch costs as much as a load, so a long tile issues only as many as it has cache lines
  /// when aligned. A misaligned tile has one more line: unless `every_line`, its second-to-last
  /// line is left to the hardware prefetcher.
  HWY_INLINE void prefetch(const T* start, [[maybe_unused]] bool every_line = false) const {
    hwy::Prefetch(start);
    if constexpr (!kStrided) {
      constexpr std::int64_t kLine = kLineBytes / sizeof(T);
      constexpr std::int64_t kEnd = kColumns > 3 * kLine   ? kColumns - kLine
                                    : kColumns > 2 * kLine ? 2 * kLine
                                                           : 0;
      HWY_UNROLL(16)
      for (std::int64_t i = kLine; i < kEnd; i += kLine) hwy::Prefetch(start + i);
      if (kColumns > 3 * kLine && HWY_UNLIKELY(every_line))
        hwy::Prefetch(start + (kColumns - 1) / kLine * kLine);
      hwy::Prefetch(start + last_vector_ + kLaneCount - 1);
    }
  }

 private:
  std::int64_t last_vector_;
  std::int64_t last_tile_;
};

template <class T, int kVectors, class Visit>
HWY_INLINE void visit_whole_vectors(std::int64_t vectors, std::int64_t columns,
                                    const Visit& visit) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return visit_whole_vectors<T, kVectors - 1>(vectors, columns, visit);
  }
  visit(RowTile<T, kLanes<T>, kVectors>(columns));
}

/// As visit_tile, for dense rows of at least a vector.
template <class T, int kMaxVectors, class Visit>
HWY_INLINE void visit_vectors(std::int64_t columns, const Visit& visit) {
  const std::int64_t vectors = divide_up(columns, kLanes<T>);
  const std::int64_t passes = divide_up(vectors, kMaxVectors);
  visit_whole_vectors<T, kMaxVectors>(divide_up(vectors, passes), columns, visit);
}

template <class T, int kLaneCount, class Visit>
HWY_INLINE void visit_part_vectors(std::int64_t columns, const Visit& visit) {
  if constexpr (kLaneCount >= 4) {
    if (columns >= kLaneCount) return visit(RowTile<T, kLaneCount, 2>(columns));
    visit_part_vectors<T, kLaneCount / 2>(columns, visit);
  } else {
    visit(RowTile<T, 1, 1>(columns));
  }
}

/// Calls `visit(tile)` with the tile, of `kMaxVectors` at most, that covers a row in the fewest
/// passes and with the least overlap. `dense` says that all operands have unit column stride.
template <class T, int kMaxVectors, class Visit>
HWY_INLINE void visit_tile(std::int64_t columns, bool dense, const Visit& visit) {
  if constexpr (kLanes<T> > 1) {
    if (dense && columns < kLanes<T>) return visit_part_vectors<T, kLanes<T> / 2>(columns, visit);
    if (dense) return visit_vectors<T, kMaxVectors>(columns, visit);
  }
  if (columns >= kMaxVectors) return visit(RowTile<T, 1, kMaxVectors>(columns));
  visit(RowTile<T, 1, 1>(columns));
}

/// For each position in a list of rows, the row to prefetch while that position is processed.
class RowsAhead {
 public:
  /// A kernel reads `bytes` of each row before it goes on to the next.
  RowsAhead(const Matrix& table, const std::int64_t* rows, std::int64_t bytes)
      : rows_(rows + lookahead_in(table, bytes)) {}

  std::int64_t operator[](std::int64_t position) const { return rows_[position]; }

 private:
  const std::int64_t* rows_;
};

/// Fetches a tile of each row of a list, some rows before it is needed.
template <class T, class Tile>
class RowPrefetcher {
 public:
  RowPrefetcher(const Matrix& table, const std::int64_t* rows, std::int64_t bytes)
      : rows_ahead_(table, rows, bytes),
        pitch_(static_cast<std::uint64_t>(table.pitch) * sizeof(T)),
        every_line_(!is_cached(table) && !is_whole_lines(table)) {}

  /// `tiles` is the tile's place in row 0.
  HWY_INLINE void operator()(const Tile& tile, const T* tiles, std::int64_t position) const {
    tile.prefetch(unchecked_row(tiles, rows_ahead_[position], pitch_), every_line_);
  }

 private:
  RowsAhead rows_ahead_;
  std::uint64_t pitch_;
  bool every_line_;
};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
