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

/// Whether a row can have more than one such tile.
template <class Tile>
constexpr bool kCanRepeat = Tile::kVectors >= 4 || Tile::kStrided;

template <class Reader, class Tile>
HWY_NOINLINE void pool_tiles(const Tile tile, const RowFormat& format, const RowBlock& block,
                             const OutputMatrix out, const SumOptions& options) {
  using T = typename Reader::Result;
  constexpr int kVectors = Tile::kVectors;
  const typename Tile::D d;
  const Reader reader(tile, format);
  typename Reader::Fetcher fetch(tile, format, block);
  const bool unrounded = sizeof(T) == 2 && out.dtype == DType::F32;
  const bool streaming = options.streaming && is_whole_lines(out);
  const std::int64_t out_stride = Tile::kStrided ? out.stride : 1;
  const std::int64_t pitch = out.pitch * size_of(out.dtype);
  const std::int64_t out_ahead = options.prefetch_output ? kOutputRowsAhead * pitch : 0;
  // Only a bag that is longer needs more than one chain, or a division.
  const std::int64_t plain_length = options.mean ? 1 : kChainLength;
  const auto* const factors =
      block.has_factors ? reinterpret_cast<const Real<T>*>(&block.f64_factors) : nullptr;

  HWY_ALIGN Real<T> earlier[Tile::kColumns];
  const std::uintptr_t* first = block.rows.data();
  void* out_row = out.data;
  for (const std::int64_t *start = block.starts, *last = start + out.rows; start != last; ++start) {
    const std::int64_t length = start[1] - start[0];
    const std::uintptr_t* const end = first + length;
    for (std::int64_t column = 0;; column = tile.next(column)) {
      TileSum<Tile> sum;
      for (const std::uintptr_t* row = first;;) {
        const std::uintptr_t* const stop =
            HWY_LIKELY(length <= kChainLength) ? end : row + std::min(end - row, kChainLength);
        sum.clear();
        if (factors == nullptr) {
          for (; row != stop; ++row) {
            fetch(row, column);
            reader.add(*row, column, NoFactor(), sum);
          }
        } else {
          for (const auto* factor = factors + (row - block.rows.data()); row != stop; ++row) {
            fetch(row, column);
            reader.add(*row, column, *factor++, sum);
          }
        }
        Reader::finish(sum);
        if (HWY_LIKELY(length <= plain_length)) break;
        if (HWY_UNLIKELY(length > kChainLength)) {
          Real<T>* const saved = as_one_register(earlier);
          HWY_UNROLL(16)
          for (int k = 0; k < kVectors; ++k) {
            if (row - first > kChainLength)
              sum.vectors[k] = hn::Add(sum.vectors[k], hn::Load(d, saved + k * hn::MaxLanes(d)));
            hn::Store(sum.vectors[k], d, saved + k * hn::MaxLanes(d));
          }
          if (row != end) continue;
        }
        if (options.mean) {
          HWY_UNROLL(16)
          for (auto& vector : sum.vectors)
            vector = hn::Div(vector, hn::Set(d, static_cast<Real<T>>(length)));
        }
        break;
      }

      T* const to = static_cast<T*>(out_row) + column * out_stride;
      const auto* const later = row_at<T>(reinterpret_cast<std::uintptr_t>(to) + out_ahead);
      if (HWY_UNLIKELY(unrounded)) {
        tile.store_all(sum.vectors, static_cast<Real<T>*>(out_row) + column * out_stride,
                       out_stride);
      } else if (Tile::kCanStream && sizeof(T) >= 4 && streaming) {
        touch_page_ahead(later, 0);
        HWY_UNROLL(16)
        for (int k = 0; k < kVectors; ++k) stream(d, sum.vectors[k], to + tile.offset(k, 1));
      } else {
        tile.prefetch(later, true);
        tile.store_all(sum.vectors, to, out_stride);
      }
      if (!kCanRepeat<Tile> || tile.is_last(column)) break;
    }
    first = end;
    out_row = advance(out_row, pitch);
  }
}

/// As visit_tile, but with up to 4 vectors, or 8, which shortens the build of the rarer formats.
template <class T, class Visit>
HWY_INLINE void visit_coarse_tile(std::int64_t columns, bool dense, const Visit& visit) {
  if constexpr (kLanes<T> > 1) {
    if (dense && columns > 7 * kLanes<T>) return visit(RowTile<T, kLanes<T>, 8>(columns));
    if (dense && columns > 3 * kLanes<T>) return visit(RowTile<T, kLanes<T>, 4>(columns));
  }
  visit_tile<T, 3>(columns, dense, visit);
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
      if constexpr (kLanes<T> > 1) {
        // Half as many passes over a bag, where that adds no overlap. The sums fill AVX2's
        // registers.
        using Wide = RowTile<T, kLanes<T>, 2 * kMaxVectors>;
        const std::int64_t spare = -format.columns & (Wide::kColumns - 1);
        if (dense && spare < kLanes<T>) return pool(Wide(format.columns));
      }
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
