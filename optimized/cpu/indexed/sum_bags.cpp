#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "indexed/sum_bags.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/tuning.hpp"
#include "indexed/bad_value.hpp"
#include "indexed/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

/// Eight chains hide the latency of two FMA units, and leave half of AVX2's registers free.
constexpr int kMaxVectors = 8;

/// With EvenAndOdd, each pair of accumulators holds the even and the odd columns of two vectors of
/// bf16. One load then serves both, and neither needs a shuffle. The tile must have no overlap.
enum class ColumnOrder : std::uint8_t { Natural, EvenAndOdd };

template <ColumnOrder kOrder, class T, class Tile>
HWY_INLINE auto load_columns(const Tile& tile, const T* row, int k, std::int64_t stride) {
  const typename Tile::D d;
  if constexpr (kOrder == ColumnOrder::Natural) {
    return load(d, row + tile.offset(k, stride));
  } else {
    const hn::RebindToUnsigned<decltype(d)> words;
    const auto* const bits = reinterpret_cast<const std::uint16_t*>(row) + k / 2 * 2 * kLanes<T>;
    const auto pairs =
        hn::BitCast(words, hn::LoadU(hn::Repartition<std::uint16_t, decltype(d)>(), bits));
    return hn::BitCast(
        d, k % 2 == 0 ? hn::ShiftLeft<16>(pairs) : hn::And(pairs, hn::Set(words, 0xffff0000)));
  }
}

/// The loop is memory-bound, which hides the cost of checking each index and storing its bag
/// number.
template <class T, ColumnOrder kOrder = ColumnOrder::Natural, class Tile>
HWY_NOINLINE void sum_tiles(const Tile tile, const Matrix table, const BagRows& bags,
                            const OutputMatrix out, const SumOptions& options) {
  constexpr int kVectors = Tile::kVectors;
  const typename Tile::D d;
  using V = hn::Vec<typename Tile::D>;
  const bool streaming = Tile::kCanStream && options.streaming && is_whole_lines(out);
  const bool unrounded = sizeof(T) == 2 && out.dtype == DType::F32;
  const std::int64_t out_ahead =
      options.prefetch_output ? lookahead_for(out.row_bytes()) * out.pitch : 0;
  const bool mean = options.mean;
  const V start = hn::Set(d, options.start);
  // Every second vector of f16 is added as 1 * x, which gives the same bits. AMD's cores do that in
  // units that additions and conversions leave idle. A constant 1 could be folded away.
  constexpr bool kSharesUnits = std::is_same_v<T, F16> && kVectors > 4 && !Tile::kStrided;
  const volatile Real<T> opaque_one = 1;
  const Real<T> one = kSharesUnits ? opaque_one : 1;
  // Such rows take so few cycles that the loop's own instructions count.
  constexpr bool kTakesPairs = !Tile::kStrided && kVectors <= (kSharesUnits ? kMaxVectors : 5);

  const std::int64_t* const rows = bags.rows;
  // With short bags, all the tiles of the rows ahead are under way at once.
  const bool are_short = bags.starts.back() - bags.starts.front() < 4 * out.rows;
  const RowPrefetcher<T, Tile> prefetch(
      table, rows,
      std::max(are_short ? table.row_bytes() : tile.bytes(), tuning().least_bytes_per_row));
  const auto* const scales = static_cast<const Real<T>*>(bags.scales);
  std::int64_t* const entry_bags = bags.entry_bags;
  const auto limit = static_cast<std::uint64_t>(table.rows);
  const auto pitch = static_cast<std::uint64_t>(table.pitch) * sizeof(T);
  const std::int64_t stride = Tile::kStrided ? table.stride : 1;
  const std::int64_t out_stride = Tile::kStrided ? out.stride : 1;

  HWY_ALIGN Real<T> earlier[Tile::kColumns] = {};
  std::int64_t bag = bags.first_bag;
  std::int64_t out_offset = 0;
  std::int64_t begin = bags.starts.front();
  for (const std::int64_t end : bags.starts.subspan(1)) {
    for (std::int64_t column = 0;; column = tile.next(column)) {
      const T* const tiles = static_cast<const T*>(table.data) + column * stride;
      V sums[kVectors];
      HWY_UNROLL(16)
      for (V& sum : sums) sum = start;

      const auto add_row = [&](std::int64_t i, auto scaled) HWY_ATTR
          __attribute__((always_inline)) {
            if (HWY_UNLIKELY(static_cast<std::uint64_t>(rows[i]) >= limit)) throw_bad_value();
            const T* row = unchecked_row(tiles, rows[i], pitch);
            prefetch(tile, tiles, i);
            entry_bags[i] = bag;
            const V scale = hn::Set(d, scaled ? scales[i] : one);
            HWY_UNROLL(16)
            for (int k = 0; k < kVectors; ++k) {
              const V values = load_columns<kOrder>(tile, row, k, stride);
              const bool multiplies = scaled || (kSharesUnits && k % 2 == 1);
              sums[k] = multiplies ? hn::MulAdd(scale, values, sums[k]) : hn::Add(values, sums[k]);
            }
          };
      for (std::int64_t i = begin;;) {
        const std::int64_t stop = std::min(end, i + kChainLength);
        if (scales == nullptr) {
          for (; kTakesPairs && i + 1 < stop; i += 2) {
            add_row(i, std::false_type());
            add_row(i + 1, std::false_type());
          }
          for (; i < stop; ++i) add_row(i, std::false_type());
        } else {
          for (; i < stop; ++i) add_row(i, std::true_type());
        }
        if (HWY_LIKELY(end - begin <= kChainLength)) break;
        HWY_UNROLL(16)
        for (int k = 0; k < kVectors; ++k) {
          Real<T>* saved = earlier + k * hn::MaxLanes(d);
          if (i - begin > kChainLength) sums[k] = hn::Add(sums[k], hn::Load(d, saved));
          hn::Store(sums[k], d, saved);
        }
        if (i == end) break;
        HWY_UNROLL(16)
        for (V& sum : sums) sum = hn::Zero(d);
      }

#if HWY_TARGET != HWY_SCALAR
      if constexpr (kOrder == ColumnOrder::EvenAndOdd) {
        HWY_UNROLL(8)
        for (int k = 0; k < kVectors; k += 2) {
          const V even = sums[k], odd = sums[k + 1];
          sums[k] = hn::InterleaveWholeLower(d, even, odd);
          sums[k + 1] = hn::InterleaveWholeUpper(d, even, odd);
        }
      }
#endif
      if (mean && end - begin > 1) {
        const V count = hn::Set(d, static_cast<Real<T>>(end - begin));
        HWY_UNROLL(16)
        for (V& sum : sums) sum = hn::Div(sum, count);
      }
      const std::int64_t at = out_offset + column * out_stride;
      if (HWY_UNLIKELY(unrounded)) {
        tile.store_all(sums, static_cast<Real<T>*>(out.data) + at, out_stride);
      } else if (T* to = static_cast<T*>(out.data) + at; !streaming) {
        if (out_ahead != 0) tile.prefetch(to + out_ahead);
        tile.store_all(sums, to, out_stride);
      } else {
        tile.stream_all(sums, to);
      }
      if (HWY_LIKELY(tile.is_last(column))) break;
    }
    begin = end;
    ++bag;
    out_offset += out.pitch;
  }
}

/// For bags of one entry each, which need no accumulators.
template <class T, class Tile>
HWY_NOINLINE void scale_tiles(const Tile tile, const Matrix table, const BagRows& bags,
                              const OutputMatrix out, const SumOptions& options) {
  const typename Tile::D d;
  const bool streaming = Tile::kCanStream && options.streaming && is_whole_lines(out);
  const auto start = hn::Set(d, options.start);
  const std::int64_t begin = bags.starts.front();
  const std::int64_t* const rows = bags.rows + begin;
  const RowPrefetcher<T, Tile> prefetch(table, rows, 2 * table.row_bytes());
  const auto limit = static_cast<std::uint64_t>(table.rows);
  const auto* const scales = static_cast<const Real<T>*>(bags.scales);
  const auto* const first_row = static_cast<const T*>(table.data);
  const auto pitch = static_cast<std::uint64_t>(table.pitch) * sizeof(T);

  // A core looks up pages in parallel only if their prefetches come close together. So the first
  // lines of several rows are asked for at once, before the rest of those rows.
  constexpr std::int64_t kBurst = 8;
  const bool bursts = !is_cached(table);
  const std::int64_t* const burst_rows =
      rows + std::min(lookahead_in(table, 2 * table.row_bytes()) + kBurst, kLookahead - kBurst);

  std::iota(bags.entry_bags + begin, bags.entry_bags + begin + out.rows, bags.first_bag);
  // Where the output is most of the traffic, rows are taken from the four quarters in rotation,
  // which makes four write streams.
  const std::int64_t quarter = options.prefetch_output && !streaming ? out.rows / 4 : 0;
  for (std::int64_t turn = 0; turn < out.rows; ++turn) {
    const std::int64_t i = turn < 4 * quarter ? (turn & 3) * quarter + (turn >> 2) : turn;
    if (HWY_UNLIKELY(static_cast<std::uint64_t>(rows[i]) >= limit)) throw_bad_value();
    if (bursts && i % kBurst == 0) {
      HWY_UNROLL(8)
      for (std::int64_t k = 0; k < kBurst; ++k) {
        hwy::Prefetch(unchecked_row(first_row, burst_rows[i + k], pitch));
      }
    }
    const auto scale = hn::Set(d, scales == nullptr ? 1 : scales[begin + i]);
    for (std::int64_t column = 0;; column = tile.next(column)) {
      const T* row = unchecked_row(first_row + column, rows[i], pitch);
      prefetch(tile, first_row + column, i);
      hn::Vec<decltype(d)> terms[Tile::kVectors];
      HWY_UNROLL(16)
      for (int k = 0; k < Tile::kVectors; ++k) {
        terms[k] = hn::MulAdd(scale, load(d, row + tile.offset(k, 1)), start);
      }
      T* to = static_cast<T*>(out.data) + i * out.pitch + column;
      if (streaming) {
        tile.stream_all(terms, to);
      } else {
        tile.store_all(terms, to, 1);
      }
      if (HWY_LIKELY(tile.is_last(column))) break;
    }
  }
}

bool are_single(std::span<const std::int64_t> starts) {
  if (starts.back() - starts.front() != std::ssize(starts) - 1) return false;
  // With as many entries as bags, none is longer unless another is empty.
  return std::adjacent_find(starts.begin(), starts.end()) == starts.end();
}

/// Row b of `out`, which has unit stride, becomes `values[b]` throughout.
template <class T>
void spread(const T* values, const OutputMatrix out) {
  const hn::ScalableTag<hwy::UnsignedFromSize<sizeof(T)>> d;
  using Bits = hn::TFromD<decltype(d)>;
  constexpr std::int64_t kStep = hn::MaxLanes(d);
  for (std::int64_t b = 0; b < out.rows; ++b) {
    T* row = static_cast<T*>(out.data) + b * out.pitch;
    const auto bits = hn::Set(d, std::bit_cast<Bits>(values[b]));
    std::int64_t c = 0;
    for (; c + kStep <= out.columns; c += kStep)
      hn::StoreU(bits, d, reinterpret_cast<Bits*>(row + c));
    for (; c < out.columns; ++c) row[c] = values[b];
  }
}

}  // namespace

void sum_block(const Matrix& table, const BagRows& bags, const OutputMatrix& out,
               const SumOptions& options) {
  visit_float(table.dtype, [&]<class T>(T) HWY_ATTR {
    // The gradient of a plain `sum()` is a broadcast, all of whose columns have the same sums.
    if (table.stride == 0 && table.columns > 1 && out.stride == 1 && out.dtype == table.dtype) {
      std::array<T, kBlockBags> sums;
      sum_block(table.column_range(0, 1), bags, {sums.data(), out.dtype, out.rows, 1, 1, 1},
                options);
      return spread(sums.data(), out);
    }
    const bool dense = table.stride == 1 && out.stride == 1;
    if constexpr (kLanes<T> > 1) {
      if (dense && table.columns >= kLanes<T> && out.dtype == table.dtype &&
          are_single(bags.starts)) {
        return visit_vectors<T, kMaxVectors>(
            table.columns, [&](auto tile) { scale_tiles<T>(tile, table, bags, out, options); });
      }
    }
    if constexpr (kLanes<T> > 1 && sizeof(T) == 2) {
      // The usual tile reads too few bytes of a 16-bit row at a time. This wider tile spills
      // registers, but is still faster.
      using Wide = RowTile<T, kLanes<T>, 2 * kMaxVectors>;
      constexpr bool kIsBF16 = std::is_same_v<T, BF16>;
      constexpr ColumnOrder kOrder = kIsBF16 ? ColumnOrder::EvenAndOdd : ColumnOrder::Natural;
      if (dense && table.columns % Wide::kColumns == 0) {
        return sum_tiles<T, kOrder>(Wide(table.columns), table, bags, out, options);
      }
      using Whole = RowTile<T, kLanes<T>, kMaxVectors>;
      if (kIsBF16 && dense && table.columns % Whole::kColumns == 0) {
        return sum_tiles<T, kOrder>(Whole(table.columns), table, bags, out, options);
      }
    }
    visit_tile<T, kMaxVectors>(table.columns, dense,
                               [&](auto tile) { sum_tiles<T>(tile, table, bags, out, options); });
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void assay::cpu::sum_bags(const Matrix& table, const BagRows& bags, const OutputMatrix& out,
                          const SumOptions& options) {
  ASSAY_DISPATCH(sum_block)(table, bags, out, options);
}
#endif
