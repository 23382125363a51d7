#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "indexed/sum_bags.cpp"
#include <hwy/foreach_target.h>

#include "indexed/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

/// Eight chains hide the latency of two FMA units, and leave half of AVX2's registers free.
constexpr int kMaxVectors = 8;

/// Rows that are added in one chain. A bag in a block then has at most 11 chains to add up, which
/// keeps the depth of its sum under 110.
constexpr std::int64_t kChainLength = 96;

template <class D, class T>
HWY_INLINE void stream(D d, hn::Vec<D> v, T* to) {
  if constexpr (sizeof(T) == 2) {
    hn::Stream(narrow_bits<T>(d, v), BitsTag<D>(), reinterpret_cast<std::uint16_t*>(to));
  } else {
    hn::Stream(v, d, to);
  }
}

bool is_whole_lines(const OutputMatrix& out) {
  const auto bits =
      reinterpret_cast<std::intptr_t>(out.data) | out.row_bytes() | out.pitch * size_of(out.dtype);
  return bits % kLineBytes == 0;
}

template <class T, class Tile>
HWY_NOINLINE void sum_tiles(const Tile tile, const Matrix table, const BagBlock& block,
                            const OutputMatrix out, const SumOptions options) {
  constexpr int kVectors = Tile::kVectors;
  const typename Tile::D d;
  using V = hn::Vec<typename Tile::D>;
  constexpr bool kCanStream = hn::MaxLanes(d) * sizeof(T) >= 16;
  const bool streaming = kCanStream && options.streaming && is_whole_lines(out);
  const bool unrounded = sizeof(T) == 2 && out.dtype == DType::F32;

  // Multiplying by one is exact and as fast as adding, so one loop serves with and without scales.
  static constexpr Real<T> kOne = 1;
  const Real<T>* scales = &kOne;
  const std::int64_t scale_mask = block.has_scales ? -1 : 0;
  if constexpr (std::is_same_v<T, double>) {
    if (block.has_scales) scales = block.f64_scales.data();
  } else {
    if (block.has_scales) scales = block.f32_scales.data();
  }

  HWY_ALIGN Real<T> earlier[Tile::kColumns] = {};
  const std::int64_t* rows = block.rows.data();
  const std::int64_t* rows_ahead = rows + lookahead_for(Tile::kBytes);
  for (std::int64_t bag = 0; bag < block.bags; ++bag) {
    const std::int64_t begin = block.starts[bag];
    const std::int64_t end = block.starts[bag + 1];
    for (std::int64_t next = 0; next < table.columns; next += Tile::kColumns) {
      const std::int64_t column = tile.start(next);
      const T* tiles = static_cast<const T*>(table.data) + column * table.stride;

      V sums[kVectors];
      HWY_UNROLL(8)
      for (V& sum : sums) sum = hn::Set(d, options.start);
      for (std::int64_t i = begin; i < end;) {
        const bool is_first_chain = i == begin;
        for (const std::int64_t stop = std::min(end, i + kChainLength); i < stop; ++i) {
          tile.prefetch(tiles + rows_ahead[i] * table.pitch);
          const T* row = tiles + rows[i] * table.pitch;
          const V scale = hn::Set(d, scales[i & scale_mask]);
          HWY_UNROLL(8)
          for (int k = 0; k < kVectors; ++k) {
            sums[k] = hn::MulAdd(scale, load(d, row + tile.offset(k, table.stride)), sums[k]);
          }
        }
        if (HWY_LIKELY(end - begin <= kChainLength)) break;
        HWY_UNROLL(8)
        for (int k = 0; k < kVectors; ++k) {
          Real<T>* saved = earlier + k * hn::MaxLanes(d);
          if (!is_first_chain) sums[k] = hn::Add(sums[k], hn::Load(d, saved));
          hn::Store(sums[k], d, saved);
          if (i < end) sums[k] = hn::Zero(d);
        }
      }

      if (options.mean && end - begin > 1) {
        const V count = hn::Set(d, static_cast<Real<T>>(end - begin));
        HWY_UNROLL(8)
        for (V& sum : sums) sum = hn::Div(sum, count);
      }
      const std::int64_t at = bag * out.pitch + column * out.stride;
      if (unrounded) {
        Real<T>* to = static_cast<Real<T>*>(out.data) + at;
        HWY_UNROLL(8)
        for (int k = 0; k < kVectors; ++k) store(d, sums[k], to + tile.offset(k, out.stride));
      } else if (T* to = static_cast<T*>(out.data) + at; !streaming) {
        HWY_UNROLL(8)
        for (int k = 0; k < kVectors; ++k) store(d, sums[k], to + tile.offset(k, out.stride));
      } else if constexpr (kCanStream) {
        HWY_UNROLL(8)
        for (int k = 0; k < kVectors; ++k) stream(d, sums[k], to + tile.offset(k, 1));
      }
    }
  }
  if (streaming) hwy::FlushStream();
}

}  // namespace

void sum_block(const Matrix& table, const BagBlock& block, const OutputMatrix& out,
               const SumOptions& options) {
  visit_float(table.dtype, [&]<class T>(T) HWY_ATTR {
    visit_tile<T, kMaxVectors>(table.columns, table.stride == 1 && out.stride == 1,
                               [&](auto tile) { sum_tiles<T>(tile, table, block, out, options); });
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void assay::cpu::sum_bags(const Matrix& table, const BagBlock& block, const OutputMatrix& out,
                          const SumOptions& options) {
  ASSAY_DISPATCH(sum_block)(table, block, out, options);
}
#endif
