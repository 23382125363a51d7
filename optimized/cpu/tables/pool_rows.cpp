#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "tables/pool_rows.cpp"
#include <hwy/foreach_target.h>

#include "tables/readers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMaxVectors = 8;

/// The output rows of one table lie far apart, where the hardware prefetcher does not follow.
constexpr std::int64_t kOutputRowsAhead = 8;

template <class Reader, class Tile>
HWY_NOINLINE void pool_tiles(const Tile tile, const RowFormat& format, const RowBlock& block,
                             const OutputMatrix out, const SumOptions& options) {
  using T = typename Reader::Result;
  constexpr int kVectors = Tile::kVectors;
  const typename Tile::D d;
  const Reader reader(format);
  const bool mean = options.mean, prefetches_output = options.prefetch_output;
  const bool unrounded = sizeof(T) == 2 && out.dtype == DType::F32;
  const bool streaming = options.streaming && is_whole_lines(out);
  const std::int64_t out_stride = Tile::kStrided ? out.stride : 1;

  // With short bags, all the tiles of the rows ahead are under way at once.
  const std::int64_t bytes =
      block.entries() < 4 * block.bags ? format.bytes : Reader::bytes_of(tile);
  const std::uintptr_t* const rows = block.rows.data();
  const std::uintptr_t* const ahead =
      rows + (format.is_cached ? lookahead_for(bytes / 2) : lookahead_beyond_cache(bytes));
  // One loop serves bags with and without factors, which halves the code.
  static constexpr Real<T> kOne = 1;
  const auto* const factors =
      block.has_factors ? reinterpret_cast<const Real<T>*>(&block.f64_factors) : &kOne;
  const std::int64_t factor_mask = block.has_factors ? -1 : 0;

  HWY_ALIGN Real<T> earlier[Tile::kColumns] = {};
  const std::int64_t* const starts = block.starts;
  const std::int64_t origin = starts[0];
  for (std::int64_t bag = 0; bag < out.rows; ++bag) {
    const std::int64_t begin = starts[bag] - origin, end = starts[bag + 1] - origin;
    for (std::int64_t column = 0;; column = tile.next(column)) {
      const auto add_row = [&](std::int64_t i, TileSum<Tile>& to) HWY_ATTR {
        reader.prefetch(tile, ahead[i], column);
        reader.add(tile, rows[i], column, factors[i & factor_mask], to);
      };
      TileSum<Tile> sum;
      for (std::int64_t i = begin;;) {
        const std::int64_t stop = std::min(end, i + kChainLength);
        sum.clear();
        // So few chains would wait for each other's additions, so odd rows get chains of their own.
        if constexpr (kVectors <= 2 && !Tile::kStrided) {
          TileSum<Tile> odd = sum;
          for (; i + 2 <= stop; i += 2) {
            add_row(i, sum);
            add_row(i + 1, odd);
          }
          sum.bias = hn::Add(sum.bias, odd.bias);
          HWY_UNROLL(2)
          for (int k = 0; k < kVectors; ++k)
            sum.vectors[k] = hn::Add(sum.vectors[k], odd.vectors[k]);
        }
        for (; i < stop; ++i) add_row(i, sum);
        Reader::finish(sum);
        if (HWY_LIKELY(end - begin <= kChainLength)) break;
        HWY_UNROLL(8)
        for (int k = 0; k < kVectors; ++k) {
          Real<T>* const saved = earlier + k * hn::MaxLanes(d);
          if (i - begin > kChainLength)
            sum.vectors[k] = hn::Add(sum.vectors[k], hn::Load(d, saved));
          hn::Store(sum.vectors[k], d, saved);
        }
        if (i == end) break;
      }

      if (mean && end - begin > 1) {
        const auto count = hn::Set(d, static_cast<Real<T>>(end - begin));
        HWY_UNROLL(8)
        for (auto& vector : sum.vectors) vector = hn::Div(vector, count);
      }
      const std::int64_t at = bag * out.pitch + column * out_stride;
      T* const to = static_cast<T*>(out.data) + at;
      if (HWY_UNLIKELY(unrounded)) {
        tile.store_all(sum.vectors, static_cast<Real<T>*>(out.data) + at, out_stride);
      } else if (Tile::kCanStream && sizeof(T) >= 4 && streaming) {
        touch_page_ahead(to + kOutputRowsAhead * out.pitch, 0);
        HWY_UNROLL(8)
        for (int k = 0; k < kVectors; ++k) stream(d, sum.vectors[k], to + tile.offset(k, 1));
      } else {
        if (prefetches_output) tile.prefetch(to + kOutputRowsAhead * out.pitch, true);
        tile.store_all(sum.vectors, to, out_stride);
      }
      if (HWY_LIKELY(tile.is_last(column))) break;
    }
  }
}

/// As visit_tile, but with 1, 2, 4 or 8 vectors, which halves the build time of the rarer formats.
template <class T, class Visit>
HWY_INLINE void visit_coarse_tile(std::int64_t columns, bool dense, const Visit& visit) {
  if constexpr (kLanes<T> > 1) {
    if (dense && columns > 7 * kLanes<T>) return visit(RowTile<T, kLanes<T>, 8>(columns));
    if (dense && columns > 3 * kLanes<T>) return visit(RowTile<T, kLanes<T>, 4>(columns));
  }
  visit_tile<T, 2>(columns, dense, visit);
}

}  // namespace

void pool_row_block(const RowFormat& format, const RowBlock& block, const OutputMatrix& out,
                    const SumOptions& options) {
  const bool dense = format.stride == 1 && out.stride == 1;
  const auto pool_codes = [&]<int kBits>(std::integral_constant<int, kBits>) HWY_ATTR {
    const auto pool = [&]<class Tile>(Tile tile) HWY_ATTR {
      pool_tiles<CodeReader<kBits, Tile>>(tile, format, block, out, options);
    };
    if constexpr (kBits == 2) {
      visit_coarse_tile<float>(format.columns, dense, pool);
    } else {
      visit_tile<float, kMaxVectors>(format.columns, dense, pool);
    }
  };
  if (format.bits == 8) return pool_codes(std::integral_constant<int, 8>());
  if (format.bits == 4) return pool_codes(std::integral_constant<int, 4>());
  if (format.bits == 2) return pool_codes(std::integral_constant<int, 2>());
  visit_float(format.dtype, [&]<class T>(T) HWY_ATTR {
    const auto pool = [&]<class Tile>(Tile tile) HWY_ATTR {
      pool_tiles<FloatReader<T, Tile>>(tile, format, block, out, options);
    };
    if constexpr (std::is_same_v<T, float>) {
      visit_tile<T, kMaxVectors>(format.columns, dense, pool);
    } else {
      visit_coarse_tile<T>(format.columns, dense, pool);
    }
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void assay::cpu::pool_rows(const RowFormat& format, const RowBlock& block, const OutputMatrix& out,
                           const SumOptions& options) {
  ASSAY_DISPATCH(pool_row_block)(format, block, out, options);
}
#endif
