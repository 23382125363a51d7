// Loops for lines of many columns, which take far more columns at a time than a Group holds. Lines
// are then followed from end to end. A stream that breaks off after each page loses a tenth or more
// of the bandwidth.

#if defined(ASSAY_DENSE_WIDE_COLUMNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_WIDE_COLUMNS_INL
#undef ASSAY_DENSE_WIDE_COLUMNS_INL
#else
#define ASSAY_DENSE_WIDE_COLUMNS_INL
#endif

#include <algorithm>

#include "assay/multiples.hpp"
#include "dense/fold_map_op-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// A column's result does not depend on its neighbours.
template <class Stage, class T>
struct WideColumnLoops {
  using R = Real<T>;
  static constexpr Tag<T> kD{};
  static constexpr std::int64_t kL = kLanes<T>;

  static void fold(const Tile& tile, std::byte* values) {
    FoldLoops<typename Stage::Fold, Element, T>::columns_into(tile, nullptr,
                                                              {reinterpret_cast<R*>(values)});
  }

  static void take_line(const Tile& tile, std::byte* values) {
    const std::int64_t n = tile.length;
    const T* const from = reinterpret_cast<const T*>(tile.in[0].data);
    R* const to = reinterpret_cast<R*>(values);
    hn::Store(hn::Zero(kD), kD, to + round_up(n, kL) - kL);
    for (std::int64_t i = 0; i < n; i += kL) {
      const std::int64_t at = std::min(i, n - kL);
      hn::StoreU(load(kD, from + at), kD, to + at);
    }
  }

  static void merge(std::byte* earlier, const std::byte* later, std::int64_t columns) {
    R* const to = reinterpret_cast<R*>(earlier);
    const R* const from = reinterpret_cast<const R*>(later);
    for (std::int64_t i = 0; i < columns; i += kL) {
      hn::Store(Stage::Fold::apply(hn::Load(kD, to + i), hn::Load(kD, from + i)), kD, to + i);
    }
  }

  static void write(const Tile& tile, std::byte* values, std::int64_t slice_length) {
    R* const results = reinterpret_cast<R*>(values);
    Stage::finish_all(results, tile.length, slice_length);
    MapLoops<Fill, T, T>::template run_with<Orientation::Columns>(tile, {results});
  }

  static constexpr WideColumnKernels kFolding{fold, merge, write};
  /// For the gradient of a sum or a mean.
  static constexpr WideColumnKernels kSpreading{take_line, nullptr, write};
};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
