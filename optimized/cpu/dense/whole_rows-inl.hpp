// Loops that reduce whole rows, or fill them. A row's result does not depend on its neighbours, so
// threads can share the rows evenly, however few there are.

#if defined(ASSAY_DENSE_WHOLE_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_WHOLE_ROWS_INL
#undef ASSAY_DENSE_WHOLE_ROWS_INL
#else
#define ASSAY_DENSE_WHOLE_ROWS_INL
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "dense/fold_map_op-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

template <class Stage, class T>
class LongRowLoop {
 public:
  /// A RowsKernel. Each line of the output is one element.
  static void run(const Tile& tile, std::byte* /*scratch*/) {
    // One row from each quarter of the tile makes four streams that run on from row to row.
    const std::int64_t quarter = tile.lines / 4;
    fold(tile, 0, quarter, std::make_index_sequence<4>());
    fold(tile, 4 * quarter, tile.lines % 4, std::make_index_sequence<1>());
  }

 private:
  using Row = RowFold<Stage, T, SaveTerms::No>;

  /// Stream K takes the `count` rows from row `first + K * count`.
  template <std::size_t... K>
  static HWY_NOINLINE void fold(const Tile& tile, std::int64_t first, std::int64_t count,
                                std::index_sequence<K...> /*streams*/) {
    if (count == 0) return;
    const std::int64_t n = tile.length;
    const std::int64_t body = n & -Row::kStep;
    const bool prefetches = tile.prefetches;
    const typename Stage::template Finish<Real<T>> finish(n);
    std::array rows{Row(tile, first + std::int64_t{K} * count, nullptr)...};
    std::array<typename Row::Chains, sizeof...(K)> chains;
    for (std::int64_t line = first; line < first + count; ++line) {
      (rows[K].start_row(hn::Zero(Tag<T>())), ...);
      std::uint64_t ended = 0;
      for (std::int64_t i = 0;; ++ended) {
        for (const std::int64_t end = std::min(i + Row::kChain, body); i < end; i += Row::kStep) {
          if (prefetches) (rows[K].prefetch(i, false), ...);
          (rows[K].add(i), ...);
        }
        if (i == body) break;
        (rows[K].end_chain(chains[K], ended), ...);
      }
      (write(tile.out, line + std::int64_t{K} * count,
             finish(rows[K].end_row(body, n, chains[K], ended))),
       ...);
    }
  }

  static HWY_INLINE void write(const Lines& out, std::int64_t line, Vector<T> result) {
    *reinterpret_cast<T*>(out.data + line * out.pitch) = narrow<T>(hn::GetLane(result));
  }
};

/// A RowsKernel that finishes the one element of each input line as `Stage` does, and fills
/// the output's line with it.
template <class Stage, class T>
void spread_rows(const Tile& tile, std::byte* /*scratch*/) {
  using R = Real<T>;
  constexpr std::int64_t kMostLines = SliceValues::kBytes / sizeof(R);
  SliceValues stat;
  R* const values = stat.values<R>();
  const Lines& in = tile.in[0];
  Tile part = tile;
  for (std::int64_t first = 0; first < tile.lines; first += kMostLines) {
    part.out.data = tile.out.data + first * tile.out.pitch;
    part.lines = std::min(kMostLines, tile.lines - first);
    for (std::int64_t i = 0; i < part.lines; ++i) {
      values[i] = widen(*reinterpret_cast<const T*>(in.data + (first + i) * in.pitch));
    }
    std::fill_n(values + part.lines, kLanes<T>, 0);
    Stage::finish_all(values, part.lines, tile.length);
    kMap<Fill, T>.rows(part, &stat, nullptr);
  }
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
