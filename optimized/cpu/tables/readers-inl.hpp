// A reader adds a tile of one row to a sum, for rows of floats or of quantised codes.

#if defined(ASSAY_TABLES_READERS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_TABLES_READERS_INL
#undef ASSAY_TABLES_READERS_INL
#else
#define ASSAY_TABLES_READERS_INL
#endif

#include <bit>
#include <cstring>

#include "tables/fetchers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// Hides that `tile` is a row plus a column. GCC would keep the column plus each vector's offset in
/// a register of its own, and spill the loop's other values.
template <class T>
HWY_INLINE T* as_one_register(T* tile) {
  asm("" : "+r"(tile));
  return tile;
}

template <class Tile>
struct TileSum {
  using V = hn::Vec<typename Tile::D>;

  HWY_INLINE void clear() {
    bias = hn::Zero(typename Tile::D());
    HWY_UNROLL(16)
    for (V& vector : vectors) vector = bias;
  }

  V vectors[Tile::kVectors];
  V bias;  ///< Of quantised rows, which is the same for all columns and so is summed only once.
};

/// In place of the factor of a row that has none.
struct NoFactor {};

template <class T, class Tile>
class FloatReader {
 public:
  using Result = T;
  using Fetcher = TileFetcher<T, Tile>;

  FloatReader(const Tile& tile, const RowFormat& format)
      : tile_(tile), stride_(Tile::kStrided ? format.stride : 1) {}

  template <class Factor>
  HWY_INLINE void add(std::uintptr_t row, std::int64_t column, Factor factor,
                      TileSum<Tile>& sum) const {
    const typename Tile::D d;
    const T* const first = as_one_register(row_at<T>(row) + column * stride_);
    HWY_UNROLL(16)
    for (int k = 0; k < Tile::kVectors; ++k) {
      const auto values = load(d, first + tile_.offset(k, stride_));
      if constexpr (std::is_same_v<Factor, NoFactor>) {
        sum.vectors[k] = hn::Add(values, sum.vectors[k]);
      } else {
        sum.vectors[k] = hn::MulAdd(hn::Set(d, factor), values, sum.vectors[k]);
      }
    }
  }

  static HWY_INLINE void finish(TileSum<Tile>& /*sum*/) {}

 private:
  Tile tile_;
  std::int64_t stride_;
};

template <int kBits, class Tile>
class CodeReader {
 public:
  using Result = float;
  using Fetcher = CodeFetcher<kBits, Tile>;

  CodeReader(const Tile& tile, const RowFormat& format)
      : tile_(tile),
        stride_(Tile::kStrided ? format.stride : 1),
        code_bytes_(byte_of(format.columns)) {}

  template <class Factor>
  HWY_INLINE void add(std::uintptr_t row, std::int64_t column, Factor factor,
                      TileSum<Tile>& sum) const {
    const auto* const bytes = row_at<std::uint8_t>(row);
    const auto weighted = [&](V values) HWY_ATTR {
      if constexpr (!std::is_same_v<Factor, NoFactor>)
        values = hn::Mul(values, hn::Set(D(), factor));
      return values;
    };
    V scale;
    if constexpr (Tile::kStrided) {
      Pair pair = 0;
      for (std::int64_t i = 0; i < std::int64_t{sizeof(Pair)}; ++i)
        pair |= Pair{bytes[(code_bytes_ + i) * stride_]} << 8 * i;
      scale = weighted(hn::Set(D(), low_half(pair)));
      sum.bias = hn::Add(sum.bias, weighted(hn::Set(D(), low_half(pair >> 4 * sizeof(Pair)))));
    } else {
      const V pairs = weighted(load_pairs(bytes + code_bytes_));
      if constexpr (kBits == 8 && std::is_same_v<Factor, NoFactor>) {
        scale = hn::Set(D(), read<float>(bytes + code_bytes_));
      } else {
        scale = hn::DupEven(pairs);
      }
      sum.bias = hn::Add(sum.bias, pairs);
    }
    // A one-lane tile may start within a byte.
    const auto* const first = Tile::kStrided ? bytes : as_one_register(bytes + byte_of(column));
    const std::int64_t skipped = Tile::kStrided ? column : 0;
    HWY_UNROLL(16)
    for (int k = 0; k < Tile::kVectors; ++k)
      sum.vectors[k] =
          hn::MulAdd(scale, codes(first, skipped + tile_.offset(k, 1)), sum.vectors[k]);
  }

  static HWY_INLINE void finish(TileSum<Tile>& sum) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (!Tile::kStrided) sum.bias = hn::DupOdd(sum.bias);
#endif
    HWY_UNROLL(16)
    for (V& vector : sum.vectors) vector = hn::Add(vector, sum.bias);
  }

 private:
  using D = typename Tile::D;
  using V = hn::Vec<D>;
  /// A row's scale and bias.
  using Pair = std::conditional_t<kBits == 8, std::uint64_t, std::uint32_t>;
  static constexpr int kMask = (1 << kBits) - 1;

  static constexpr std::int64_t byte_of(std::uint64_t column) { return column / (8 / kBits); }

  template <class Word>
  static HWY_INLINE Word read(const std::uint8_t* bytes) {
    Word word;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }

  static HWY_INLINE float low_half(Pair pair) {
    return kBits == 8 ? std::bit_cast<float>(static_cast<std::uint32_t>(pair))
                      : from_f16_bits(static_cast<std::uint16_t>(pair));
  }

  /// The scale in the even lanes, and the bias in the odd ones.
  static HWY_INLINE V load_pairs(const std::uint8_t* bytes) {
    if constexpr (kBits == 8) {
      return hn::BitCast(D(), hn::Set(hn::Repartition<Pair, D>(), read<Pair>(bytes)));
    } else {
      const auto pairs = hn::Set(hn::Repartition<Pair, BitsTag<D>>(), read<Pair>(bytes));
      return widen_bits<F16>(D(), hn::BitCast(BitsTag<D>(), pairs));
    }
  }

  /// The vector that starts `at` columns past `bytes`.
  HWY_INLINE V codes(const std::uint8_t* bytes, std::int64_t at) const {
    const hn::RebindToSigned<D> integers;
    if constexpr (Tile::kStrided) {
      return hn::Set(D(), bytes[byte_of(at) * stride_] >> (at * kBits & 7) & kMask);
    } else if constexpr (kBits == 8) {
      const auto narrow = hn::LoadU(hn::Rebind<std::uint8_t, D>(), bytes + at);
      return hn::ConvertTo(D(), hn::PromoteTo(integers, narrow));
    } else {
      // A word may reach past the codes, but never past the scale and the bias.
      const std::uint8_t* const first = bytes + byte_of(at);
      const hn::RebindToUnsigned<D> d;
      auto words = hn::Set(d, read<std::uint32_t>(first));
      if constexpr (hn::MaxLanes(D()) * kBits > 32) {
        words = hn::IfThenElse(hn::FirstN(d, 32 / kBits), words,
                               hn::Set(d, read<std::uint32_t>(first + 4)));
      }
      const auto shifts = hn::And(hn::Mul(hn::Iota(d, 0), hn::Set(d, kBits)), hn::Set(d, 31));
      return hn::ConvertTo(
          D(), hn::BitCast(integers, hn::And(hn::Shr(words, shifts), hn::Set(d, kMask))));
    }
  }

  Tile tile_;
  std::int64_t stride_;
  std::int64_t code_bytes_;
};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
