// Widening loads and narrowing stores for F16, BF16, float and double, on every target. They need
// only element alignment, keep infinities and NaN, and round to nearest, ties to even. `d` is a
// Highway tag of Real<T>, such as Tag<T>.

#if defined(ASSAY_BASE_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_BASE_VECTORS_INL
#undef ASSAY_BASE_VECTORS_INL
#else
#define ASSAY_BASE_VECTORS_INL
#endif

#include "base/targets.hpp"

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <cstdint>

#include "base/storage.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<Real<T>>;

template <class T>
using Vector = hn::Vec<Tag<T>>;

/// Lanes in a vector: from 1 on the portable target to 16. No target that we compile has sizeless
/// vectors.
template <class T>
inline constexpr std::int64_t kLanes = hn::MaxLanes(Tag<T>());

template <class D>
using BitsTag = hn::Rebind<std::uint16_t, D>;

template <class T, class D>
HWY_INLINE hn::Vec<D> widen_bits(D d, hn::Vec<BitsTag<D>> bits) {
  if constexpr (std::is_same_v<T, BF16>) {
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
  } else {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
    // Highway's emulation turns infinities and NaN into finite numbers.
    std::uint16_t narrow_lanes[hn::MaxLanes(D())];
    float lanes[hn::MaxLanes(D())];
    hn::StoreU(bits, BitsTag<D>(), narrow_lanes);
    for (std::size_t i = 0; i < hn::MaxLanes(d); ++i) lanes[i] = from_f16_bits(narrow_lanes[i]);
    return hn::LoadU(d, lanes);
#else
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
#endif
  }
}

template <class T, class D>
HWY_INLINE hn::Vec<BitsTag<D>> narrow_bits([[maybe_unused]] D d, hn::Vec<D> v) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  float lanes[hn::MaxLanes(D())];
  std::uint16_t narrow_lanes[hn::MaxLanes(D())];
  hn::StoreU(v, d, lanes);
  for (std::size_t i = 0; i < hn::MaxLanes(d); ++i) {
    narrow_lanes[i] = static_cast<std::uint16_t>(narrow<T>(lanes[i]));
  }
  return hn::LoadU(BitsTag<D>(), narrow_lanes);
#else
  using Lane = std::conditional_t<std::is_same_v<T, F16>, hwy::float16_t, hwy::bfloat16_t>;
  return hn::BitCast(BitsTag<D>(), hn::DemoteTo(hn::Rebind<Lane, D>(), v));
#endif
}

template <class D, class T>
HWY_INLINE hn::Vec<D> load(D d, const T* from) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, BF16> && sizeof(hn::Vec<D>) == 32) {
    // One shuffle, in place of a widening and a shift that compete for the same ports.
    const hn::RebindToUnsigned<D> words;
    const auto order = hn::Add(hn::Mul(hn::Iota(words, 0), hn::Set(words, 0x02020000)),
                               hn::Set(words, 0x01008080));
    const auto both_halves = hn::LoadDup128(hn::Repartition<std::uint16_t, D>(),
                                            reinterpret_cast<const std::uint16_t*>(from));
    return hn::BitCast(d, hn::TableLookupBytesOr0(both_halves, order));
  }
#endif
  if constexpr (sizeof(T) == 2) {
    return widen_bits<T>(d, hn::LoadU(BitsTag<D>(), reinterpret_cast<const std::uint16_t*>(from)));
  } else {
    return hn::LoadU(d, from);
  }
}

template <class D, class T>
HWY_INLINE void store(D d, hn::Vec<D> v, T* to) {
  if constexpr (sizeof(T) == 2) {
    hn::StoreU(narrow_bits<T>(d, v), BitsTag<D>(), reinterpret_cast<std::uint16_t*>(to));
  } else {
    hn::StoreU(v, d, to);
  }
}

/// Prefetches from a page beyond `at`, so that it is in the TLB before the loop gets there.
/// Streaming stores leave in order, so one TLB miss would stall them all. Call it at least once for
/// each page.
HWY_INLINE void touch_page_ahead(const void* at, std::uintptr_t pages = 4) {
  constexpr std::uintptr_t kPage = 4 << 10;
  __builtin_prefetch(
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the operand, and never faults.
      reinterpret_cast<void*>((reinterpret_cast<std::uintptr_t>(at) + pages * kPage) & -kPage));
}

/// A store that bypasses the cache: see streaming.hpp. `to` is aligned to the bytes written.
template <class D, class T>
HWY_INLINE void stream(D d, hn::Vec<D> v, T* to) {
  if constexpr (sizeof(T) == 2) {
    hn::Stream(narrow_bits<T>(d, v), BitsTag<D>(), reinterpret_cast<std::uint16_t*>(to));
  } else {
    hn::Stream(v, d, to);
  }
}

#if HWY_TARGET != HWY_SCALAR
/// Rounds two vectors to bf16 at once, in 16-bit lanes. A NaN must be quiet, or have come from
/// bf16.
template <class D>
HWY_INLINE auto narrow_pair_to_bf16(D /*d*/, hn::Vec<D> first, hn::Vec<D> second) {
  const hn::Repartition<std::uint16_t, D> bits;
  const hn::RebindToSigned<decltype(bits)> signed_bits;
  const auto high = hn::ConcatOdd(bits, hn::BitCast(bits, second), hn::BitCast(bits, first));
  const auto low = hn::ConcatEven(bits, hn::BitCast(bits, second), hn::BitCast(bits, first));
  const auto one = hn::Set(bits, 1);
  const auto carry = hn::ShiftRight<15>(hn::SaturatedSub(hn::OrAnd(low, high, one), one));
  // Only the NaNs 0x7fff and 0xffff could wrap. Saturation protects the first, and Max the second.
  const auto sum =
      hn::SaturatedAdd(hn::BitCast(signed_bits, high), hn::BitCast(signed_bits, carry));
  return hn::Max(hn::BitCast(bits, sum), high);
}
#endif

/// Stores or streams two adjacent vectors.
template <class D, class T>
HWY_INLINE void store_pair(D d, hn::Vec<D> first, hn::Vec<D> second, T* to, bool streams = false) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, BF16>) {
    const hn::Repartition<std::uint16_t, D> bits;
    const auto packed = narrow_pair_to_bf16(d, first, second);
    auto* address = reinterpret_cast<std::uint16_t*>(to);
    return streams ? hn::Stream(packed, bits, address) : hn::StoreU(packed, bits, address);
  }
#endif
  if (streams) {
    stream(d, first, to);
    stream(d, second, to + hn::MaxLanes(d));
  } else {
    store(d, first, to);
    store(d, second, to + hn::MaxLanes(d));
  }
}

/// Stores two vectors at separate addresses. For bf16, both are rounded in one operation.
template <class D, class T>
HWY_INLINE void store_two(D d, hn::Vec<D> first, T* to_first, hn::Vec<D> second, T* to_second) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, BF16> && hn::MaxLanes(D()) >= 4) {
    const BitsTag<D> half;
    const auto packed = narrow_pair_to_bf16(d, first, second);
    hn::StoreU(hn::LowerHalf(half, packed), half, reinterpret_cast<std::uint16_t*>(to_first));
    hn::StoreU(hn::UpperHalf(half, packed), half, reinterpret_cast<std::uint16_t*>(to_second));
    return;
  }
#endif
  store(d, first, to_first);
  store(d, second, to_second);
}

/// Touches only the first `count` elements, and gives +0 in the other lanes. Without AVX-512 this
/// is a tree of branches, slow to compile: where a whole vector fits, let the last one overlap.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_first(D d, const T* from, std::int64_t count) {
  if constexpr (sizeof(T) == 2) {
    return widen_bits<T>(
        d, hn::LoadN(BitsTag<D>(), reinterpret_cast<const std::uint16_t*>(from), count));
  } else {
    return hn::LoadN(d, from, count);
  }
}

/// Touches only the first `count` elements.
template <class D, class T>
HWY_INLINE void store_first(D d, hn::Vec<D> v, T* to, std::int64_t count) {
  if constexpr (sizeof(T) == 2) {
    hn::StoreN(narrow_bits<T>(d, v), BitsTag<D>(), reinterpret_cast<std::uint16_t*>(to), count);
  } else {
    hn::StoreN(v, d, to, count);
  }
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
