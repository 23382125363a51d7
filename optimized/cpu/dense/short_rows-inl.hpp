// Folds rows that are too short for a vector each. A vector's worth of rows is transposed in
// registers, a few columns at a time, and folded across.

#if defined(ASSAY_DENSE_SHORT_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_SHORT_ROWS_INL
#undef ASSAY_DENSE_SHORT_ROWS_INL
#else
#define ASSAY_DENSE_SHORT_ROWS_INL
#endif

#include <algorithm>

#include "dense/terms-inl.hpp"
#include "dense/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// A Pass::Kernel that folds the elements themselves, for a Fold with one result. The tile has at
/// least a vector of lines, each of at least 16 bytes once widened.
template <class Fold, class T>
void fold_short_rows([[maybe_unused]] const Tile& tile, const SliceValues* /*given*/,
                     [[maybe_unused]] SliceValues* results) {
#if HWY_TARGET != HWY_SCALAR
  constexpr std::int64_t kSide = Squares<T>::kSide;
  const Tag<T> d;
  const Lines in = tile.in[0];
  const std::int64_t n = tile.length;
  const std::int64_t lines = tile.lines;
  const bool prefetches = tile.prefetches && in.pitch <= 4 * kCacheLine;
  for (std::int64_t next = 0; next < lines; next += kLanes<T>) {
    const std::int64_t line = std::min(next, lines - kLanes<T>);
    std::byte* rows = in.data + line * in.pitch;
    // The hardware prefetcher cannot follow the order in which squares are read.
    for (std::int64_t b = 0; prefetches && b < kLanes<T> * in.pitch; b += kCacheLine) {
      prefetch_line(rows, b + kPrefetchBytes);
    }
    if (prefetches) touch_page_ahead(rows, kPagesAhead);
    auto state = Fold::start(d);
    std::int64_t i = 0;
    for (; i + kSide <= n; i += kSide) {
      const auto v = Squares<T>::read(rows + i * sizeof(T), in.pitch);
      if constexpr (kSide == 4) state = Fold::add(state, v[0], v[1], v[2], v[3]);
      if constexpr (kSide == 2) state = Fold::add(state, v[0], v[1]);
    }
    if (i < n) {
      const auto v = Squares<T>::read(rows + (n - kSide) * sizeof(T), in.pitch);
      HWY_UNROLL(3)
      for (int k = 1; k < kSide; ++k) {
        if (n - kSide + k >= i) state = Fold::add(state, v[k]);
      }
    }
    hn::StoreU(state[0], d, results->values<Real<T>>() + line);
  }
#endif
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
