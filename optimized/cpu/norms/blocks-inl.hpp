// A block is two vectors' worth of adjacent elements: the unit in which the norms read and write.
// A row is its whole blocks, and then one more that ends with the row and overlaps the one before.

#if defined(ASSAY_NORMS_BLOCKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_NORMS_BLOCKS_INL
#undef ASSAY_NORMS_BLOCKS_INL
#else
#define ASSAY_NORMS_BLOCKS_INL
#endif

#include "base/vectors-inl.hpp"
#include "norms/rows.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

template <class T>
struct Block {
  using V = Vector<T>;
  static constexpr std::int64_t kLength = 2 * kLanes<T>;
  static_assert(kLength <= kLongestBlock);
  /// A bf16 is the high half of an f32, so even and odd elements part and join without a shuffle.
  static constexpr bool kIsInterleaved = std::is_same_v<T, BF16> && kLanes<T> > 1;

  static HWY_INLINE Block all(Real<T> value) {
    const V v = hn::Set(Tag<T>(), value);
    return {v, v};
  }

  static HWY_INLINE Block at(const T* from) {
    const Tag<T> d;
#if HWY_TARGET != HWY_SCALAR
    if constexpr (kIsInterleaved) {
      const hn::RebindToUnsigned<Tag<T>> words;
      const auto pairs =
          hn::BitCast(words, hn::LoadU(hn::Repartition<std::uint16_t, Tag<T>>(),
                                       reinterpret_cast<const std::uint16_t*>(from)));
      return {hn::BitCast(d, hn::ShiftLeft<16>(pairs)),
              hn::BitCast(d, hn::And(pairs, hn::Set(words, 0xffff0000U)))};
    }
#endif
    return {load(d, from), load(d, from + kLanes<T>)};
  }

  /// For sums that stay in the order of the lanes.
  static HWY_INLINE Block of_lanes(const Real<T>* from) {
    return {hn::LoadU(Tag<T>(), from), hn::LoadU(Tag<T>(), from + kLanes<T>)};
  }
  HWY_INLINE void keep_lanes(Real<T>* to) const {
    hn::StoreU(first, Tag<T>(), to);
    hn::StoreU(second, Tag<T>(), to + kLanes<T>);
  }

  HWY_INLINE void write(T* to, [[maybe_unused]] bool streams = false) const {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (kIsInterleaved) {
      const hn::Repartition<std::uint16_t, Tag<T>> bits;
      auto* const address = reinterpret_cast<std::uint16_t*>(to);
      const auto rounded = rounded_to_bf16(bits);
      return streams ? hn::Stream(rounded, bits, address) : hn::StoreU(rounded, bits, address);
    } else {
      store_pair(Tag<T>(), first, second, to, streams);
    }
#else
    store_pair(Tag<T>(), first, second, to);
#endif
  }

  /// The block with zeros for its first `count` elements.
  HWY_INLINE Block without_first(std::int64_t count) const {
    const Tag<T> d;
    const V lanes = hn::Iota(d, 0);
    const V places = kIsInterleaved ? hn::Add(lanes, lanes) : lanes;
    const auto limit = [&](std::int64_t skipped) HWY_ATTR {
      return hn::Ge(places, hn::Set(d, static_cast<Real<T>>(skipped)));
    };
    return {hn::IfThenElseZero(limit(count), first),
            hn::IfThenElseZero(limit(count - (kIsInterleaved ? 1 : kLanes<T>)), second)};
  }

  HWY_INLINE Block operator+(const Block& other) const {
    return {hn::Add(first, other.first), hn::Add(second, other.second)};
  }
  HWY_INLINE Block operator-(const Block& other) const {
    return {hn::Sub(first, other.first), hn::Sub(second, other.second)};
  }
  HWY_INLINE Block operator*(const Block& other) const {
    return {hn::Mul(first, other.first), hn::Mul(second, other.second)};
  }
  HWY_INLINE Block times_plus(const Block& factor, const Block& term) const {
    return {hn::MulAdd(first, factor.first, term.first),
            hn::MulAdd(second, factor.second, term.second)};
  }
  HWY_INLINE V folded() const { return hn::Add(first, second); }

  V first;
  V second;

 private:
#if HWY_TARGET != HWY_SCALAR
  /// To nearest, ties to even. Every NaN here came from a bf16 or is the default one, so its low
  /// half is zero and it cannot carry.
  template <class Bits>
  HWY_INLINE hn::Vec<Bits> rounded_to_bf16(Bits bits) const {
    const hn::RebindToUnsigned<Tag<T>> words;
    const auto even = hn::BitCast(words, first), odd = hn::BitCast(words, second);
    const auto high =
        hn::OddEven(hn::BitCast(bits, odd), hn::BitCast(bits, hn::ShiftRight<16>(even)));
    const auto low =
        hn::OddEven(hn::BitCast(bits, hn::ShiftLeft<16>(odd)), hn::BitCast(bits, even));
    // The average has its top bit set just if low + 0x7fff + (high & 1) carries.
    const auto bias = hn::OrAnd(hn::Set(bits, 0x7ffe), high, hn::Set(bits, 1));
    return hn::Add(high, hn::ShiftRight<15>(hn::AverageRound(low, bias)));
  }
#endif
};

/// The elements in one turn of a loop.
template <class T>
inline constexpr std::int64_t kStep = 2 * Block<T>::kLength;

/// The most columns that one loop covers. Its lanes are then added up, which keeps their sums
/// short.
template <class T>
inline constexpr std::int64_t kStretch = 64 * kStep<T>;
static_assert(kStretch<float> <= kLongestStretch);

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
