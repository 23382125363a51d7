// A block is two vectors' worth of adjacent elements: the unit in which the norms read and write.
// A row is its whole blocks, and then one more that ends with the row and overlaps the one before.

#if defined(ASSAY_NORMS_BLOCKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_NORMS_BLOCKS_INL
#undef ASSAY_NORMS_BLOCKS_INL
#else
#define ASSAY_NORMS_BLOCKS_INL
#endif

#include <algorithm>
#include <array>
#include <optional>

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

  template <bool kStreams = false>
  HWY_INLINE void write(T* to) const {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (kIsInterleaved) {
      const hn::Repartition<std::uint16_t, Tag<T>> bits;
      auto* const address = reinterpret_cast<std::uint16_t*>(to);
      if constexpr (kStreams) return hn::Stream(rounded_to_bf16(bits), bits, address);
      return hn::StoreU(rounded_to_bf16(bits), bits, address);
    } else {
      store_pair(Tag<T>(), first, second, to, kStreams);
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
  HWY_INLINE Real<T> sum() const { return hn::ReduceSum(Tag<T>(), hn::Add(first, second)); }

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

/// A weight or a bias. If it is absent, every position reads the same block of one number, which
/// spares the loops a branch or a second copy.
template <class T>
class Coefficients {
 public:
  struct Reader {
    HWY_INLINE Block<T> at(std::int64_t i) const { return Block<T>::at(data + (i & mask)); }

    const T* data;
    std::int64_t mask;
  };

  Coefficients(const std::optional<TensorView>& view, Real<T> if_absent) {
    if (view) {
      reader_ = {cursor_.emplace(*view, Block<T>::kLength).template read<T>(0), -1};
    } else {
      constant_.fill(narrow<T>(if_absent));
    }
  }
  Coefficients(const Coefficients&) = delete;
  Coefficients& operator=(const Coefficients&) = delete;

  Reader reader() const { return reader_; }

 private:
  std::optional<RowCursor> cursor_;
  std::array<T, Block<T>::kLength> constant_{};
  Reader reader_{constant_.data(), 0};
};

/// Asks for the block that lies `ahead` bytes past `at`. That may be outside the operand.
template <class T>
HWY_INLINE void prefetch_block(const T* at, std::int64_t ahead) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(at) + ahead;
  for (std::size_t byte = 0; byte < Block<T>::kLength * sizeof(T); byte += kNormLineBytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a prefetch never faults.
    __builtin_prefetch(reinterpret_cast<const void*>(address + byte));
  }
}

template <class T, int kCount>
using BlockSums = std::array<Block<T>, kCount>;

/// Adds up `kCount` kinds of terms over a row, in an order that depends only on its length.
/// `add(sums, i, skipped)` adds those of the block at `i`, but for its first `skipped` elements.
template <class T, int kCount, class Add>
HWY_INLINE std::array<double, kCount> fold_row(std::int64_t length, const Add& add) {
  constexpr std::int64_t kBlock = Block<T>::kLength;
  // Eight independent vectors hide the latency of a multiply-add.
  constexpr int kWays = std::max(4 / kCount, 1);
  // After this many elements the lanes are added to the totals, which keeps the chains short.
  constexpr std::int64_t kStretch = 64 * kWays * kBlock;

  std::array<double, kCount> totals{};
  for (std::int64_t i = 0; i < length;) {
    const std::int64_t end = std::min(i + kStretch, length);
    std::array<BlockSums<T, kCount>, kWays> ways;
    for (auto& sums : ways) sums.fill(Block<T>::all(0));
    for (; i + kWays * kBlock <= end; i += kWays * kBlock) {
      HWY_UNROLL(4)
      for (int way = 0; way < kWays; ++way) add(ways[way], i + way * kBlock, 0);
    }
    for (; kWays > 1 && i + kBlock <= end; i += kBlock) add(ways[0], i, 0);
    if (i < end) add(ways[kWays - 1], end - kBlock, i + kBlock - end);
    i = end;
    HWY_UNROLL(4)
    for (int k = 0; k < kCount; ++k) {
      if constexpr (kWays == 4) {
        ways[0][k] = ways[0][k] + ways[2][k];
        ways[1][k] = ways[1][k] + ways[3][k];
      }
      if constexpr (kWays >= 2) ways[0][k] = ways[0][k] + ways[1][k];
      totals[k] += ways[0][k].sum();
    }
  }
  return totals;
}

/// `block`, without its first `skipped` elements. Where that is a constant 0, it costs nothing.
template <class T>
HWY_INLINE Block<T> skipping(std::int64_t skipped, const Block<T>& block) {
  return skipped == 0 ? block : block.without_first(skipped);
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
