#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "indexed/max_bags.cpp"
#include <hwy/foreach_target.h>

#include <array>
#include <limits>
#include <numeric>

#include "indexed/lists.hpp"
#include "indexed/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

/// With a vector of winners beside each vector of maxima, eight spill a little on AVX2. That costs
/// less than fetching each row from memory in twice as many pieces.
constexpr int kMaxVectors = 8;

constexpr auto kPositions = [] {
  std::array<std::int64_t, kBlockEntries> positions{};
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}();

/// `rows` turns labels into row numbers, unless it is null and they are row numbers already.
template <class Label>
HWY_NOINLINE void write_winners(const Label* labels, std::int64_t count, const std::int64_t* rows,
                                const OutputList to) {
  const auto write = [&]<class Index>(Index* winners) HWY_ATTR {
    std::int64_t i = 0;
    if constexpr (sizeof(Index) >= sizeof(Label)) {
      const hn::ScalableTag<Index> d;
      constexpr std::int64_t kStep = hn::MaxLanes(d);
      for (; rows == nullptr && to.stride == 1 && i + kStep <= count; i += kStep) {
        const auto lanes = hn::LoadU(hn::Rebind<Label, decltype(d)>(), labels + i);
        if constexpr (sizeof(Index) > sizeof(Label)) {
          hn::StoreU(hn::PromoteTo(d, lanes), d, winners + i);
        } else {
          hn::StoreU(lanes, d, winners + i);
        }
      }
    }
    for (; i < count; ++i)
      winners[i * to.stride] = static_cast<Index>(rows == nullptr ? labels[i] : rows[labels[i]]);
  };
  if (to.dtype == DType::I32) {
    write(static_cast<std::int32_t*>(to.data));
  } else {
    write(static_cast<std::int64_t*>(to.data));
  }
}

template <class T, class Tile>
HWY_NOINLINE void max_tiles(const Tile tile, const Matrix table, const BagBlock& block,
                            const OutputMatrix out, const OutputMatrix& winners) {
  constexpr int kVectors = Tile::kVectors;
  const typename Tile::D d;
  const hn::RebindToSigned<typename Tile::D> di;
  using Label = hn::TFromD<decltype(di)>;

  // An entry is labelled with its row, or with its position in the block if no lane could hold
  // that.
  const std::int64_t* rows = block.rows.data();
  const bool by_row = table.rows <= std::numeric_limits<Label>::max();
  const std::int64_t* labels = by_row ? rows : kPositions.data();
  const RowPrefetcher<T, Tile> prefetch(table, rows, tile.bytes());
  const bool prefetches_output = !Tile::kStrided && !is_cached(table);
  for (std::int64_t bag = 0; bag < block.bags; ++bag) {
    const std::int64_t begin = block.starts[bag];
    const std::int64_t end = block.starts[bag + 1];
    if (begin == end) continue;
    for (std::int64_t column = 0;; column = tile.next(column)) {
      const T* tiles = static_cast<const T*>(table.data) + column * table.stride;

      T* const to = static_cast<T*>(out.data) + bag * out.pitch + column * out.stride;
      if (prefetches_output) {
        // The table pushes the outputs out of the cache, and stores that miss hold up the next bag.
        tile.prefetch(to);
        const auto* const won = static_cast<const char*>(winners.at(bag, column));
        const std::int64_t bytes = tile.bytes() / sizeof(T) * size_of(winners.dtype);
        for (std::int64_t b = 0; b < bytes; b += kLineBytes) hwy::Prefetch(won + b);
      }
      hn::Vec<decltype(d)> best[kVectors];
      hn::Vec<decltype(di)> where[kVectors];

      prefetch(tile, tiles, begin);
      HWY_UNROLL(8)
      for (int k = 0; k < kVectors; ++k) {
        best[k] = load(d, tiles + rows[begin] * table.pitch + tile.offset(k, table.stride));
        where[k] = hn::Set(di, static_cast<Label>(labels[begin]));
      }
      for (std::int64_t i = begin + 1; i < end; ++i) {
        prefetch(tile, tiles, i);
        const T* row = tiles + rows[i] * table.pitch;
        const auto label = hn::Set(di, static_cast<Label>(labels[i]));
        HWY_UNROLL(8)
        for (int k = 0; k < kVectors; ++k) {
          const auto values = load(d, row + tile.offset(k, table.stride));
          const auto wins = hn::Gt(values, best[k]);
          // On x86, Max gives its second operand unless the first is greater, and is quicker.
          best[k] = HWY_TARGET == HWY_AVX2 ? hn::Max(values, best[k])
                                           : hn::IfThenElse(wins, values, best[k]);
          where[k] = hn::IfThenElse(hn::RebindMask(di, wins), label, where[k]);
        }
      }

      Label won[Tile::kColumns];
      tile.store_all(best, to, out.stride);
      HWY_UNROLL(8)
      for (int k = 0; k < kVectors; ++k) hn::StoreU(where[k], di, won + tile.offset(k, 1));
      write_winners(won, std::min(Tile::kColumns, table.columns), by_row ? nullptr : rows,
                    {winners.at(bag, column), winners.dtype, winners.stride});
      if (tile.is_last(column)) break;
    }
  }
}

}  // namespace

void max_block(const Matrix& table, const BagBlock& block, const OutputMatrix& out,
               const OutputMatrix& winners) {
  visit_float(table.dtype, [&]<class T>(T) HWY_ATTR {
    visit_tile<T, kMaxVectors>(table.columns, table.stride == 1 && out.stride == 1,
                               [&](auto tile) { max_tiles<T>(tile, table, block, out, winners); });
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void assay::cpu::max_bags(const Matrix& table, const BagBlock& block, const OutputMatrix& out,
                          const OutputMatrix& winners) {
  ASSAY_DISPATCH(max_block)(table, block, out, winners);
  for (std::int64_t bag = 0; bag < block.bags; ++bag) {
    if (block.starts[bag] < block.starts[bag + 1]) continue;
    fill_zeros(list_of(out.row_range(bag, bag + 1)), 0, out.columns);
    fill_integers(list_of(winners.row_range(bag, bag + 1)), 0, out.columns, -1);
  }
}
#endif
