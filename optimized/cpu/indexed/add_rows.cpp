#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "indexed/add_rows.cpp"
#include <hwy/foreach_target.h>

#include "indexed/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

template <class T, class D>
HWY_NOINLINE void add_terms(D d, const Matrix from, std::span<const Term> terms,
                            std::int64_t first_key, Real<T>* sums) {
  constexpr std::int64_t kStep = hn::MaxLanes(D());
  constexpr std::int64_t kLine = kLineBytes / sizeof(T);
  constexpr std::int64_t kRun = std::max(4 * kStep, kLine);
  const T* const first_row = static_cast<const T*>(from.data);
  const std::int64_t count = std::ssize(terms);
  const std::int64_t last = from.columns - kStep;
  const std::int64_t lookahead = lookahead_beyond_cache(from.row_bytes());
  for (std::int64_t i = 0; i < count; ++i) {
    const Term& next = terms[std::min(i + lookahead, count - 1)];
    const T* ahead = first_row + next.source * from.pitch;
    const T* row = first_row + terms[i].source * from.pitch;
    Real<T>* to = sums + (terms[i].key - first_key) * from.columns;
    hwy::Prefetch(sums + (next.key - first_key) * from.columns);
    const auto scale = hn::Set(d, static_cast<Real<T>>(terms[i].scale));
    const auto sum_at = [&](std::int64_t c) HWY_ATTR {
      return hn::MulAdd(scale, load(d, row + c), hn::LoadU(d, to + c));
    };
    // The last vector may overlap the one before it, so it is read before that one is written.
    const auto tail = sum_at(last);
    std::int64_t c = 0;
    for (; c + kRun <= from.columns; c += kRun) {
      HWY_UNROLL(4)
      for (std::int64_t k = 0; k < kRun; k += kLine) hwy::Prefetch(ahead + c + k);
      HWY_UNROLL(8)
      for (std::int64_t k = 0; k < kRun; k += kStep) hn::StoreU(sum_at(c + k), d, to + c + k);
    }
    hwy::Prefetch(ahead + from.columns - 1);
    if (c == from.columns) continue;
    for (; c < last; c += kStep) {
      if (c % kLine == 0) hwy::Prefetch(ahead + c);
      hn::StoreU(sum_at(c), d, to + c);
    }
    hwy::Prefetch(ahead + last);
    hn::StoreU(tail, d, to + last);
  }
}

template <class T>
void narrow_run(const Real<T>* from, std::int64_t count, T* to, bool streaming) {
  const Tag<T> d;
  std::int64_t i = 0;
  if (kLanes<T> * sizeof(T) >= 16 && streaming) {
    for (; i < count && reinterpret_cast<std::uintptr_t>(to + i) % kLineBytes != 0; ++i) {
      to[i] = narrow<T>(from[i]);
    }
    for (; i + 2 * kLanes<T> <= count; i += 2 * kLanes<T>) {
      touch_page_ahead(to + i);
      store_pair(d, hn::LoadU(d, from + i), hn::LoadU(d, from + i + kLanes<T>), to + i, true);
    }
  }
  for (; i + kLanes<T> <= count; i += kLanes<T>) store(d, hn::LoadU(d, from + i), to + i);
  for (; i < count; ++i) to[i] = narrow<T>(from[i]);
}

}  // namespace

void add_block(const Matrix& from, std::span<const Term> terms, std::int64_t first_key,
               void* sums) {
  visit_float(from.dtype, [&]<class T>(T) HWY_ATTR {
    visit_tile<T, 1>(from.columns, true, [&]<class Tile>(Tile) {
      add_terms<T>(typename Tile::D(), from, terms, first_key, static_cast<Real<T>*>(sums));
    });
  });
}

void narrow_block(const void* sums, std::int64_t count, DType dtype, void* to, bool streaming) {
  visit_float(dtype, [&]<class T>(T) {
    narrow_run(static_cast<const Real<T>*>(sums), count, static_cast<T*>(to), streaming);
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void assay::cpu::add_rows(const Matrix& from, std::span<const Term> terms, std::int64_t first_key,
                          void* sums) {
  ASSAY_DISPATCH(add_block)(from, terms, first_key, sums);
}

void assay::cpu::write_sums(const void* sums, std::int64_t count, DType dtype, void* to,
                            bool streaming) {
  ASSAY_DISPATCH(narrow_block)(sums, count, dtype, to, streaming);
}
#endif
