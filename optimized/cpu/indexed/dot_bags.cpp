#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "indexed/dot_bags.cpp"
#include <hwy/foreach_target.h>

#include "indexed/compensated_sum.hpp"
#include "indexed/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

/// The most vectors that one pair of accumulators adds up. It keeps the depth of a sum, and so its
/// error bound, near 70 additions.
constexpr std::int64_t kChainVectors = 128;

template <class T>
struct DotOperands {
  const T* a;
  const T* b;
  const T* ahead;  ///< The row to prefetch.
  std::int64_t a_stride, b_stride;
};

/// Over the columns [begin, end). Rows hold a whole vector that ends at `end`.
template <class D, class T>
HWY_INLINE Real<T> dot_columns(D d, const DotOperands<T>& rows, std::int64_t begin,
                               std::int64_t end) {
  constexpr std::int64_t kStep = hn::MaxLanes(D());
  const auto load_a = [&](std::int64_t i) HWY_ATTR {
    return load(d, rows.a + (kStep == 1 ? i * rows.a_stride : i));
  };
  const auto load_b = [&](std::int64_t i) HWY_ATTR {
    return load(d, rows.b + (kStep == 1 ? i * rows.b_stride : i));
  };
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  std::int64_t i = begin;
  for (; i + 2 * kStep <= end; i += 2 * kStep) {
    if constexpr (kStep > 1) hwy::Prefetch(rows.ahead + i);
    if constexpr (kStep * sizeof(T) == kLineBytes) hwy::Prefetch(rows.ahead + i + kStep);
    even = hn::MulAdd(load_a(i), load_b(i), even);
    odd = hn::MulAdd(load_a(i + kStep), load_b(i + kStep), odd);
  }
  if (i < end) {
    if constexpr (kStep > 1) hwy::Prefetch(rows.ahead + i);
    if (i + kStep <= end) {
      even = hn::MulAdd(load_a(i), load_b(i), even);
      i += kStep;
    }
    if (i < end) {
      const auto products = hn::Mul(load_a(end - kStep), load_b(end - kStep));
      odd = hn::Add(odd, hn::IfThenZeroElse(hn::FirstN(d, kStep - (end - i)), products));
    }
  }
  hwy::Prefetch(rows.ahead + (end - 1) * rows.a_stride);
  return hn::ReduceSum(d, hn::Add(even, odd));
}

template <class T, class D>
HWY_NOINLINE void dot_rows(D d, const Matrix table, const BagBlock& block, const Matrix other,
                           double* out) {
  constexpr std::int64_t kChainColumns = kChainVectors * hn::MaxLanes(D());
  const T* first_row = static_cast<const T*>(table.data);
  const RowsAhead ahead(table, block.rows.data(), table.row_bytes());
  for (std::int64_t bag = 0; bag < block.bags; ++bag) {
    for (std::int64_t i = block.starts[bag]; i < block.starts[bag + 1]; ++i) {
      const DotOperands<T> rows{first_row + block.rows[i] * table.pitch,
                                static_cast<const T*>(other.data) + bag * other.pitch,
                                first_row + ahead[i] * table.pitch, table.stride, other.stride};
      if (HWY_LIKELY(table.columns <= kChainColumns)) {
        out[i] = dot_columns(d, rows, 0, table.columns);
        continue;
      }
      CompensatedSum sum;
      for (std::int64_t begin = 0; begin < table.columns; begin += kChainColumns) {
        sum.add(dot_columns(d, rows, begin, std::min(begin + kChainColumns, table.columns)));
      }
      out[i] = sum.value();
    }
  }
}

}  // namespace

void dot_block(const Matrix& table, const BagBlock& block, const Matrix& other, double* out) {
  visit_float(table.dtype, [&]<class T>(T) HWY_ATTR {
    visit_tile<T, 1>(table.columns, table.stride == 1 && other.stride == 1, [&]<class Tile>(Tile) {
      dot_rows<T>(typename Tile::D(), table, block, other, out);
    });
  });
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void assay::cpu::dot_bags(const Matrix& table, const BagBlock& block, const Matrix& other,
                          double* out) {
  ASSAY_DISPATCH(dot_block)(table, block, other, out);
}
#endif
