#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "indexed/copy_rows.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <array>

#include "assay/multiples.hpp"
#include "base/vectors-inl.hpp"
#include "indexed/copy_rows.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

/// Writes a row from each quarter of `out` at a time, which makes four streams. The last row
/// and the last vectors of a row may be written twice.
template <class T>
void copy_quarters(const Matrix from, const std::int64_t* rows, const Real<T>* scales,
                   const OutputMatrix out) {
  const Tag<T> d;
  constexpr std::int64_t kL = kLanes<T>;
  const std::int64_t quarter = divide_up(out.rows, 4);
  const std::int64_t last_pair = out.columns - 2 * kL;
  for (std::int64_t turn = 0; turn < quarter; ++turn) {
    std::array<const T*, 4> sources;
    std::array<T*, 4> targets;
    Vector<T> factors[4];
    HWY_UNROLL(4)
    for (int k = 0; k < 4; ++k) {
      const std::int64_t i = std::min(turn + k * quarter, out.rows - 1);
      sources[k] = static_cast<const T*>(from.data) + rows[i] * from.pitch;
      targets[k] = static_cast<T*>(out.data) + i * out.pitch;
      factors[k] = hn::Set(d, scales == nullptr ? 1 : scales[i]);
    }
    for (std::int64_t next = 0; next < out.columns; next += 2 * kL) {
      const std::int64_t at = std::min(next, last_pair);
      // Loads come before stores, to avoid 4K aliasing.
      Vector<T> first[4], second[4];
      HWY_UNROLL(4)
      for (int k = 0; k < 4; ++k) {
        first[k] = hn::Mul(factors[k], load(d, sources[k] + at));
        second[k] = hn::Mul(factors[k], load(d, sources[k] + at + kL));
      }
      HWY_UNROLL(4)
      for (int k = 0; k < 4; ++k) store_pair(d, first[k], second[k], targets[k] + at);
    }
  }
}

}  // namespace

bool copy_rows_if_wide(const Matrix& from, const std::int64_t* rows, const void* scales,
                       const OutputMatrix& out) {
  return visit_float(from.dtype, [&]<class T>(T) HWY_ATTR {
    if (from.stride != 1 || out.stride != 1 || out.columns < 2 * kLanes<T>) return false;
    copy_quarters<T>(from, rows, static_cast<const Real<T>*>(scales), out);
    return true;
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
bool assay::cpu::copy_cached_rows(const Matrix& from, const std::int64_t* rows, const void* scales,
                                  const OutputMatrix& out) {
  return ASSAY_DISPATCH(copy_rows_if_wide)(from, rows, scales, out);
}
#endif
