#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "indexed/max_bags.cpp"
#include <hwy/foreach_target.h>

#include "indexed/lists.hpp"
#include "indexed/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

/// Each vector of maxima has one of positions beside it: half of AVX2's registers in all.
constexpr int kMaxVectors = 4;

/// Lanes hold positions in the block, since row numbers may be wider than they are.
template <class Position>
HWY_NOINLINE void write_winners(const Position* positions, std::int64_t count,
                                const std::int64_t* rows, DType dtype, void* to,
                                std::int64_t stride) {
  const auto write = [&]<class Index>(Index* winners) {
    HWY_UNROLL(4)
    for (std::int64_t i = 0; i < count; ++i) {
      winners[i * stride] = static_cast<Index>(rows[positions[i]]);
    }
  };
  if (dtype == DType::I32) {
    write(static_cast<std::int32_t*>(to));
  } else {
    write(static_cast<std::int64_t*>(to));
  }
}

template <class T, class Tile>
HWY_NOINLINE void max_tiles(const Tile tile, const Matrix table, const BagBlock& block,
                            const OutputMatrix out, const OutputMatrix& winners) {
  constexpr int kVectors = Tile::kVectors;
  const typename Tile::D d;
  const hn::RebindToSigned<typename Tile::D> di;
  using Position = hn::TFromD<decltype(di)>;

  const std::int64_t* rows = block.rows.data();
  const std::int64_t* rows_ahead = rows + lookahead_for(Tile::kBytes);
  for (std::int64_t bag = 0; bag < block.bags; ++bag) {
    const std::int64_t begin = block.starts[bag];
    const std::int64_t end = block.starts[bag + 1];
    if (begin == end) continue;
    for (std::int64_t next = 0; next < table.columns; next += Tile::kColumns) {
      const std::int64_t column = tile.start(next);
      const T* tiles = static_cast<const T*>(table.data) + column * table.stride;

      hn::Vec<decltype(d)> best[kVectors];
      hn::Vec<decltype(di)> where[kVectors];
      auto position = hn::Set(di, static_cast<Position>(begin));
      tile.prefetch(tiles + rows_ahead[begin] * table.pitch);
      HWY_UNROLL(4)
      for (int k = 0; k < kVectors; ++k) {
        best[k] = load(d, tiles + rows[begin] * table.pitch + tile.offset(k, table.stride));
        where[k] = position;
      }
      for (std::int64_t i = begin + 1; i < end; ++i) {
        tile.prefetch(tiles + rows_ahead[i] * table.pitch);
        const T* row = tiles + rows[i] * table.pitch;
        position = hn::Add(position, hn::Set(di, 1));
        HWY_UNROLL(4)
        for (int k = 0; k < kVectors; ++k) {
          const auto values = load(d, row + tile.offset(k, table.stride));
          const auto wins = hn::Gt(values, best[k]);
          best[k] = hn::IfThenElse(wins, values, best[k]);
          where[k] = hn::IfThenElse(hn::RebindMask(di, wins), position, where[k]);
        }
      }

      T* to = static_cast<T*>(out.data) + bag * out.pitch + column * out.stride;
      Position positions[Tile::kColumns];
      HWY_UNROLL(4)
      for (int k = 0; k < kVectors; ++k) {
        store(d, best[k], to + tile.offset(k, out.stride));
        hn::StoreU(where[k], di, positions + tile.offset(k, 1));
      }
      write_winners(positions, std::min(Tile::kColumns, table.columns), rows, winners.dtype,
                    winners.at(bag, column), winners.stride);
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
