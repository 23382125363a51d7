// A fetcher is called once for each tile of a row that is summed, and prefetches from later rows.

#if defined(ASSAY_TABLES_FETCHERS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_TABLES_FETCHERS_INL
#undef ASSAY_TABLES_FETCHERS_INL
#else
#define ASSAY_TABLES_FETCHERS_INL
#endif

#include "indexed/tiles-inl.hpp"
#include "tables/row_block.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

inline std::int64_t rows_ahead_for(const RowFormat& format, std::int64_t bytes) {
  return format.is_cached ? lookahead_for(bytes / 2) : lookahead_beyond_cache(bytes);
}

/// For rows of floats: the same tile of a later row.
template <class T, class Tile>
class TileFetcher {
 public:
  TileFetcher(const Tile& tile, const RowFormat& format, const RowBlock& block)
      : tile_(tile),
        stride_(Tile::kStrided ? format.stride : 1),
        // With short bags, all the tiles of the rows ahead are under way at once.
        rows_ahead_(rows_ahead_for(format, block.entries() < 4 * block.bags
                                               ? format.bytes
                                               : std::min(format.bytes, 2 * tile.bytes()))),
        every_line_(!format.is_cached && !format.is_whole_lines) {}

  HWY_INLINE void operator()(const std::uintptr_t* row, std::int64_t column) const {
    tile_.prefetch(row_at<T>(row[rows_ahead_]) + column * stride_, every_line_);
  }

 private:
  Tile tile_;
  std::int64_t stride_, rows_ahead_;
  bool every_line_;
};

/// For quantised rows. Their tiles share cache lines, so all parts of one row are fetched before
/// the next row, whichever tile is being summed.
template <int kBits, class Tile>
class CodeFetcher {
 public:
  CodeFetcher(const Tile& /*tile*/, const RowFormat& format, const RowBlock& block) {
    const std::int64_t tiles = divide_up(format.columns, Tile::kColumns);
    // With a step of 0, every part would count as the last of its row.
    const std::int64_t stride = Tile::kStrided && format.stride != 0 ? format.stride : 1;
    const std::int64_t part = divide_up(format.bytes, tiles);
    last_of_part_ = (part - 1) * stride;
    step_ = part * stride;
    end_ = tiles * step_;
    // The first tile of a bag's last row is summed before the other tiles of its first row.
    const std::int64_t length = block.entries() / block.bags;
    rows_ahead_ = std::min(rows_ahead_for(format, format.bytes) + length - length / tiles,
                           kLookahead - 2 * kBurstRows);
    next_ = block.rows.data() + rows_ahead_;
  }

  HWY_INLINE void operator()(const std::uintptr_t* row, std::int64_t /*column*/) {
    if constexpr (kIsOneShortTile) return fetch_part(row[rows_ahead_]);
    fetch_part(*next_ + offset_);
    offset_ += step_;
    if (offset_ != end_) return;
    offset_ = 0;
    ++next_;
    if (reinterpret_cast<std::uintptr_t>(next_) % (kBurstRows * sizeof *next_) != 0) return;
    HWY_UNROLL(4)
    for (std::int64_t i = kBurstRows; i < 2 * kBurstRows; ++i)
      hwy::Prefetch(row_at<char>(next_[i]));
  }

 private:
  /// A row takes so many instructions that the core would wait for one page-table walk at a time.
  /// Touching this many rows together lets their walks overlap.
  static constexpr std::int64_t kBurstRows = 4;
  static constexpr bool kIsOneShortTile =
      !Tile::kStrided && Tile::kVectors < 4 && Tile::kColumns < 32;

  HWY_INLINE void fetch_part(std::uintptr_t first) const {
    hwy::Prefetch(row_at<char>(first));
    if constexpr (Tile::kColumns * kBits / 8 > kLineBytes)
      hwy::Prefetch(row_at<char>(first + kLineBytes));
    hwy::Prefetch(row_at<char>(first + last_of_part_));
  }

  std::int64_t rows_ahead_;
  const std::uintptr_t* next_;
  std::int64_t offset_ = 0, step_, end_, last_of_part_;  ///< In bytes.
};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
