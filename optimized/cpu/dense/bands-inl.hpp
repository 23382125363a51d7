// Runs a FoldMapOp over rows of a few vectors, four rows at a time. The four share the cost of
// merging lanes and of finishing each fold, which would otherwise take as long as the rest.

#if defined(ASSAY_DENSE_BANDS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_BANDS_INL
#undef ASSAY_DENSE_BANDS_INL
#else
#define ASSAY_DENSE_BANDS_INL
#endif

#include <algorithm>
#include <array>

#include "assay/multiples.hpp"
#include "dense/terms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

template <class FoldMapOp, class T>
class FourRowLoop {
 public:
  /// In elements. Longer rows gain more from a Pipeline's overlap of reads and writes.
  static constexpr std::int64_t kLongestRow = 512 / sizeof(Real<T>);

  /// A RowsKernel. A row's result does not depend on its neighbours.
  static void run(const Tile& whole, std::byte* /*scratch*/) {
    const Tile tile = whole;
    const std::int64_t n = tile.length;
    const std::int64_t gap = tile.lines < 4 ? 0 : 1;
    const std::uintptr_t edges =
        reinterpret_cast<std::uintptr_t>(tile.out.data) | tile.out.pitch | n * sizeof(T);
    const bool streams = tile.streams && edges % kCacheLine == 0;
    const typename First::template Finish<R> finish_first(n);
    const typename Second::template Finish<R> finish_second(n);
    std::array<std::array<P, FoldMapOp::kSavesTerms ? kLongestRow / kL : 0>, 2> kept;
    const std::int64_t bands = gap == 0 ? tile.lines : divide_up(tile.lines, 4);
    const auto line_of = [&](std::int64_t band) {
      return gap == 0 ? band : std::min(4 * band, tile.lines - 4);
    };

    // In one iteration each stage works on a different band of four rows, so that no stage waits
    // for the lane merge of the stage before.
    P newest{}, first{}, second{};
    for (std::int64_t iteration = 0; iteration < bands + kFolds; ++iteration) {
      const P first_to_map = kFolds == 2 ? first : newest;
      const P second_to_map = kFolds == 2 ? second : newest;
      first = newest;
      if (iteration < bands) {
        if (tile.prefetches) prefetch(tile, line_of(iteration), streams);
        newest =
            fold<First, SaveTerms::No>(tile, line_of(iteration), gap, finish_first, first, nullptr);
      }
      if constexpr (kFolds == 2) {
        if (iteration >= 1 && iteration <= bands) {
          second = fold<Second, FoldMapOp::kSave>(tile, line_of(iteration - 1), gap, finish_second,
                                                  first, kept[(iteration - 1) & 1].data());
        }
      }
      if (iteration >= kFolds) {
        map(tile, line_of(iteration - kFolds), gap, first_to_map, second_to_map,
            kept[iteration & 1].data(), streams);
      }
    }
  }

 private:
  using R = Real<T>;
  using V = Vector<T>;
  using P = PackOf<V, 4>;
  using First = typename FoldMapOp::First;
  using Second = typename FoldMapOp::Second;
  using Map = typename FoldMapOp::Map;
  static constexpr int kFolds = FoldMapOp::kFolds;
  static constexpr Tag<T> kD{};
  static constexpr std::int64_t kL = kLanes<T>;

  /// Gives each row's result in every lane of its vector.
  template <class Stage, SaveTerms kSave, class Finish>
  static HWY_INLINE P fold(const Tile& tile, std::int64_t line, std::int64_t gap,
                           const Finish& finish, const P& earlier, [[maybe_unused]] P* kept) {
    using Fold = typename Stage::Fold;
    using In = Reader<typename Stage::Term, T>;
    const In in(&tile.in[Stage::kFirstInput], line);
    const auto given = In::last_of(earlier, earlier);
    const std::int64_t n = tile.length;
    const auto none = Fold::start(kD);
    std::array states{none, none, none, none};
    std::int64_t i = 0;
    for (; i + kL <= n; i += kL) {
      const P terms = in.streams(i, {gap, 0}, given);
      if constexpr (kSave == SaveTerms::Yes) *kept++ = terms;
      add_each<Fold>(states, terms);
    }
    if (i < n) {
      const P terms = in.streams(n - kL, {gap, 0}, given);
      if constexpr (kSave == SaveTerms::Yes) *kept = terms;
      add_each<Fold>(states, terms.template each<without_first<Fold, V>>(i - (n - kL)));
    }
    const auto totals = merge_lanes_of_four<Fold>(states);
    const V front = finish(Fold::value_of(totals.front()));
    if constexpr (sizeof(R) == 4) {
      return {hn::Broadcast<0>(front), hn::Broadcast<1>(front), hn::Broadcast<2>(front),
              hn::Broadcast<3>(front)};
    } else {
      const V back = finish(Fold::value_of(totals.back()));
      return {hn::Broadcast<0>(front), hn::Broadcast<1>(front), hn::Broadcast<0>(back),
              hn::Broadcast<1>(back)};
    }
  }

  static HWY_INLINE void map(const Tile& tile, std::int64_t line, std::int64_t gap, const P& first,
                             const P& second, [[maybe_unused]] const P* kept, bool streams) {
    const Reader<Map, T> in(tile.in.data(), line);
    const auto given = Reader<Map, T>::last_of(first, second);
    std::byte* const out = tile.out.data + line * tile.out.pitch;
    if (streams) touch_page_ahead(out);
    for (std::int64_t i = 0; i < tile.length; i += kL) {
      const std::int64_t at = std::min(i, tile.length - kL);
      P values;
      if constexpr (FoldMapOp::kSavesTerms) {
        values = evaluate<Map, P>(*kept++, second);
      } else {
        values = in.streams(at, {gap, 0}, given);
      }
      write(values, out + at * sizeof(T), gap * tile.out.pitch, streams);
    }
  }

  static HWY_INLINE void write(const P& values, std::byte* out, std::int64_t pitch, bool streams) {
    const auto row = [&](int k) { return reinterpret_cast<T*>(out + k * pitch); };
    if (streams) {
      HWY_UNROLL(4)
      for (int k = 0; k < 4; ++k) stream(kD, values[k], row(k));
    } else {
      store_two(kD, values[0], row(0), values[1], row(1));
      store_two(kD, values[2], row(2), values[3], row(3));
    }
  }

  /// Prefetches the four rows that lie kPrefetchBytes after row `line`.
  static HWY_INLINE void prefetch(const Tile& tile, std::int64_t line, bool streams) {
    const std::int64_t bytes = tile.length * std::int64_t{sizeof(T)};
    const std::int64_t first = line + divide_up(kPrefetchBytes, bytes);
    for (std::int64_t row = first; row < first + 4; ++row) {
      for (std::int64_t b = 0; b < bytes; b += kCacheLine) {
        HWY_UNROLL(3)
        for (int k = 0; k < Map::kInputs; ++k) {
          prefetch_line(tile.in[k].data, row * tile.in[k].pitch + b);
        }
        if (!streams) prefetch_line(tile.out.data, row * tile.out.pitch + b);
      }
    }
  }
};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
