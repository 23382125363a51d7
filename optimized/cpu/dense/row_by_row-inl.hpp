// Runs a FoldMapOp of one fold over short rows in the cache. A Pipeline gives the same bits, but
// what it spends on the start and the end of each row is then a large part of the time.

#if defined(ASSAY_DENSE_ROW_BY_ROW_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_ROW_BY_ROW_INL
#undef ASSAY_DENSE_ROW_BY_ROW_INL
#else
#define ASSAY_DENSE_ROW_BY_ROW_INL
#endif

#include <algorithm>

#include "dense/pipeline-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

template <class FoldMapOp, class T>
class RowByRowLoop {
 public:
  /// In elements. It is less than one chain of a RowFold.
  static constexpr std::int64_t kLongestRow = 16 * kLanes<T>;

  /// A RowsKernel that neither streams nor prefetches.
  static void run(const Tile& whole, std::byte* /*scratch*/) {
    const Tile tile = whole;
    const std::int64_t n = tile.length;
    const std::int64_t body = n & -Fold::kStep;
    const typename FoldMapOp::First::template Finish<Real<T>> finish(n);
    Fold fold(tile, 0, nullptr);
    typename Fold::Chains unused;
    const auto fold_next_row = [&]() HWY_ATTR __attribute__((always_inline)) {
      fold.start_row(hn::Zero(Tag<T>()));
      for (std::int64_t i = 0; i < body; i += Fold::kStep) fold.add(i);
      return finish(fold.end_row(body, n, unused, 0));
    };

    Map in(tile.in.data(), 0);
    Vector<T> result = fold_next_row();
    for (std::int64_t line = 0; line < tile.lines; ++line, in.next_line()) {
      const auto given = Map::last_of(result, result);
      // A row ahead, so that the map does not wait for the lanes to merge.
      if (line + 1 < tile.lines) result = fold_next_row();
      T* const out = reinterpret_cast<T*>(tile.out.data + line * tile.out.pitch);
      std::int64_t i = 0;
      for (; i < body; i += Fold::kStep) in.template along<4>(i, given).store_to(out + i);
      for (; i < n; i += kLanes<T>) {
        const std::int64_t at = std::min(i, n - kLanes<T>);
        in.template along<1>(at, given).store_to(out + at);
      }
    }
  }

 private:
  using Fold = RowFold<typename FoldMapOp::First, T, SaveTerms::No>;
  using Map = Reader<typename FoldMapOp::Map, T>;
};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
