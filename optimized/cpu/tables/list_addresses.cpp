#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "tables/list_addresses.cpp"
#include <hwy/foreach_target.h>

#include "base/vectors-inl.hpp"
#include "indexed/bad_value.hpp"
#include "tables/row_block.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

template <class Index>
bool list_rows(const Matrix& table, const Index* indices, std::int64_t stride, std::int64_t count,
               std::uintptr_t* to) {
  const auto first = reinterpret_cast<std::uintptr_t>(table.data);
  const auto pitch = static_cast<std::uint64_t>(table.pitch) * size_of(table.dtype);
  const auto last = static_cast<std::uint64_t>(table.rows - 1);
  // A row is in range if neither it nor `last - row` is negative.
  std::uint64_t signs = 0;
  std::int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  // Not every target multiplies 64-bit lanes quickly.
  if (stride == 1 && (pitch | last) >> 32 == 0) {
    const hn::ScalableTag<std::uint64_t> d;
    const hn::RebindToSigned<decltype(d)> signed_lanes;
    const hn::Repartition<std::uint32_t, decltype(d)> halves;
    auto lane_signs = hn::Zero(d);
    for (constexpr std::int64_t kStep = hn::MaxLanes(d); i + kStep <= count; i += kStep) {
      hn::Vec<decltype(d)> rows;
      if constexpr (sizeof(Index) == 4) {
        const auto narrow = hn::LoadU(hn::Rebind<Index, decltype(d)>(), indices + i);
        rows = hn::BitCast(d, hn::PromoteTo(signed_lanes, narrow));
      } else {
        rows = hn::BitCast(d, hn::LoadU(signed_lanes, indices + i));
      }
      lane_signs = hn::Or(lane_signs, hn::Or(rows, hn::Sub(hn::Set(d, last), rows)));
      const auto bytes = hn::MulEven(hn::BitCast(halves, rows),
                                     hn::Set(halves, static_cast<std::uint32_t>(pitch)));
      hn::StoreU(hn::Add(bytes, hn::Set(d, first)), d, to + i);
    }
    if (!hn::AllFalse(signed_lanes, hn::IsNegative(hn::BitCast(signed_lanes, lane_signs))))
      return false;
  }
#endif
  for (; i < count; ++i) {
    const auto row = static_cast<std::uint64_t>(std::int64_t{indices[i * stride]});
    signs |= row | (last - row);
    to[i] = first + row * pitch;
  }
  return signs >> 63 == 0;
}

}  // namespace

bool list_row_run(const Matrix& table, const List& indices, std::int64_t count,
                  std::uintptr_t* to) {
  return indices.dtype == DType::I32
             ? list_rows(table, static_cast<const std::int32_t*>(indices.data), indices.stride,
                         count, to)
             : list_rows(table, static_cast<const std::int64_t*>(indices.data), indices.stride,
                         count, to);
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void assay::cpu::list_addresses(const Matrix& table, const List& indices, std::int64_t begin,
                                std::int64_t end, std::uintptr_t* to) {
  const List run{indices.at(begin), indices.dtype, indices.stride};
  if (!ASSAY_DISPATCH(list_row_run)(table, run, end - begin, to)) throw_bad_value();
}
#endif
