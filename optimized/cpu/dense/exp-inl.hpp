// Vector exp for float and double. Results are within 3 ulp, underflow gradually, and keep NaN.

#if defined(ASSAY_DENSE_EXP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_EXP_INL
#undef ASSAY_DENSE_EXP_INL
#else
#define ASSAY_DENSE_EXP_INL
#endif

#include <array>
#include <bit>
#include <limits>
#include <numbers>

#include "dense/passes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

template <class R>
struct ExpConstants;

// kPolynomial is the minimax fit q, highest power first, of exp(r) = 1 + r q(r) on |r| <= ln 2 / 2.
// kLn2High has few enough bits that its product with any whole exponent is exact, even unfused.
template <>
struct ExpConstants<float> {
  static constexpr std::array kPolynomial{0x1.0fa808p-7F, 0x1.573a7p-5F, 0x1.555a6cp-3F,
                                          0x1.fffdc4p-2F, 0x1.fffff6p-1F};
  static constexpr float kLn2High = 0x1.62e4p-1F;
  static constexpr float kLn2Low = 0x1.7f7d1cp-20F;

  /// The same fit on |r| <= ln 2 / 64.
  static constexpr std::array kSteppedPolynomial{0.5F, 0x1.0000f6p0F};
  /// Entry j is the fraction field of 2^(j / 32), less the j / 32 that the caller's bits hold.
  static constexpr auto kStepFractions = [] {
    constexpr double kStep = 0x1.059b0d3158574p0;  // 2^(1 / 32)
    std::array<std::int32_t, 32> fractions{};
    double power = 1;
    for (int j = 0; j < 32; ++j, power *= kStep) {
      fractions[j] =
          (std::bit_cast<std::int32_t>(static_cast<float>(power)) & 0x7fffff) - (j << 18);
    }
    return fractions;
  }();
};

template <>
struct ExpConstants<double> {
  static constexpr std::array kPolynomial{
      0x1.ad5978fd2c2fep-26, 0x1.28afa67d1f7c1p-22, 0x1.71df48dfbfd21p-19, 0x1.a019974bd6578p-16,
      0x1.a01a0111b6c88p-13, 0x1.6c16c18560bf2p-10, 0x1.111111112f8a2p-7,  0x1.5555555550179p-5,
      0x1.55555555554b3p-3,  0x1.000000000000bp-1,  0x1.0000000000000p+0};
  static constexpr double kLn2High = 0x1.62e42fefa2p-1;
  static constexpr double kLn2Low = 0x1.9ef35793c7673p-41;
};

template <class R>
class Exp {
 public:
  using V = Vector<R>;

  static constexpr int kFractionBits = std::numeric_limits<R>::digits - 1;
  static constexpr int kBias = std::numeric_limits<R>::max_exponent - 1;

  /// `scaled` is larger than exp by this factor, 2^kScaleBits, so that its results are normal
  /// numbers wherever exp's are subnormal. The caller's final product then underflows in one
  /// rounding.
  static constexpr int kScaleBits = sizeof(R) == 4 ? 32 : 62;
  static constexpr R kScale = std::uint64_t{1} << kScaleBits;

  /// exp(x) * kScale, for a Pack of x <= 0 or NaN. It may be a further |x| / 20 ulp off, which is a
  /// twentieth of what the subtraction that gave x can lose.
  template <class P>
  static HWY_INLINE P scaled(const P& x) {
    // The nearest float happens to be very near ln 2, and a fused product with it is not rounded.
    constexpr bool kSplitsLn2 = !HWY_NATIVE_FMA || sizeof(R) == 8;
    return scaled_exp<kScaleBits, kSplitsLn2>(x.template each<at_least>(kLowest));
  }

  /// exp(x) for each lane of a Pack.
  template <class P>
  static HWY_INLINE P of(const P& x) {
    P result = scaled_exp<kScaleBits>(x.template each<at_least>(kLowest)) * P::all(1 / kScale);
    if (HWY_UNLIKELY(x.any_above(kHighest))) {
      HWY_UNROLL(4)
      for (int k = 0; k < P::kVectors; ++k) result.vectors[k] = fix_large_lanes(result[k], x[k]);
    }
    return result;
  }

  /// value * 2^n, for whole n from 2 - 2 * kBias to 2 * kBias. Each of two factors takes half.
  static HWY_INLINE V times_power_of_two(V value, V n) {
    const V magic = set(kRounder + kBias);
    const V first = hn::MulAdd(n, set(0.5), magic);
    const V second = hn::Add(hn::Sub(n, hn::Sub(first, magic)), magic);
    return hn::Mul(hn::Mul(value, power_of_two(first)), power_of_two(second));
  }

  /// Clamps to [-limit, limit]. Keeps NaN.
  static HWY_INLINE V clamp(V x, R limit) { return at_most(at_least(x, -limit), limit); }

 private:
  using Constants = ExpConstants<R>;

  /// Where two vectors hold a table of 32 entries, the argument is reduced in steps of ln 2 / 32.
  static constexpr int kStepBits = kLanes<R> == 16 ? 5 : 0;
  static constexpr auto kPolynomial = [] {
    if constexpr (kStepBits > 0) {
      return Constants::kSteppedPolynomial;
    } else {
      return Constants::kPolynomial;
    }
  }();

  /// Adding this rounds to a whole number, and leaves that number in the lowest bits.
  static constexpr R kRounder = std::uint64_t{3} << (kFractionBits - 1);
  /// The range of `scaled_exp<kScaleBits>`. At the lower end its exponent field, and so its result,
  /// is 0.
  static constexpr R kLowest = -(kBias + kScaleBits) * std::numbers::ln2_v<R>;
  static constexpr R kHighest = (kBias - kScaleBits) * std::numbers::ln2_v<R>;

  static HWY_INLINE V set(R value) { return hn::Set(Tag<R>(), value); }

  static HWY_INLINE V at_least(V x, R limit) {
    if constexpr (kNaNGivesSecondOperand) return hn::Max(set(limit), x);
    return hn::IfThenElse(hn::Lt(x, set(limit)), set(limit), x);
  }

  static HWY_INLINE V at_most(V x, R limit) {
    if constexpr (kNaNGivesSecondOperand) return hn::Min(set(limit), x);
    return hn::IfThenElse(hn::Gt(x, set(limit)), set(limit), x);
  }

  /// The number whose exponent field is the lowest bits of `biased`.
  static HWY_INLINE V power_of_two(V biased) {
    const hn::RebindToUnsigned<Tag<R>> bits;
    return hn::BitCast(Tag<R>(), hn::ShiftLeft<kFractionBits>(hn::BitCast(bits, biased)));
  }

  /// As power_of_two, where `biased` has kStepBits of fraction below the exponent.
  static HWY_INLINE V stepped_power(V biased) {
    if constexpr (kStepBits == 0) {
      return power_of_two(biased);
    } else {
      const hn::RebindToSigned<Tag<R>> d;
      const auto bits = hn::BitCast(d, biased);
      const std::int32_t* table = Constants::kStepFractions.data();
      // The instruction looks only at the lowest bits of each index.
      const decltype(hn::IndicesFromVec(d, bits)) steps{bits.raw};
      const auto fraction =
          hn::TwoTablesLookupLanes(d, hn::LoadU(d, table), hn::LoadU(d, table + kLanes<R>), steps);
      return hn::BitCast(Tag<R>(),
                         hn::Add(hn::ShiftLeft<kFractionBits - kStepBits>(bits), fraction));
    }
  }

  /// exp(x) * 2^kBy, where that is in the range of normal numbers.
  template <int kBy, bool kSplitsLn2 = true, class P>
  static HWY_INLINE P scaled_exp(const P& x) {
    const P magic = P::all(kRounder / (1 << kStepBits) + kBias + kBy);
    const P biased = magic.plus_product(x, P::all(std::numbers::log2e_v<R>));
    const P n = biased - magic;
    P r = x.minus_product(n, P::all(kSplitsLn2 ? Constants::kLn2High : std::numbers::ln2_v<R>));
    if constexpr (kSplitsLn2) r = r.minus_product(n, P::all(Constants::kLn2Low));
    const P power = biased.template each<stepped_power>();
    P q = P::all(kPolynomial[0]);
    HWY_UNROLL(10)
    for (std::size_t i = 1; i < kPolynomial.size(); ++i) {
      q = P::all(kPolynomial[i]).plus_product(q, r);
    }
    return power.plus_product(q, r * power);
  }

  /// Puts exp(x) into the lanes of `result` whose x is above kHighest.
  static HWY_NOINLINE V fix_large_lanes(V result, V x) {
    const V lowered = scaled_exp<-kScaleBits>(PackOf<V, 1>{at_most(x, -kLowest)})[0];
    return hn::IfThenElse(hn::Gt(x, set(kHighest)), hn::Mul(lowered, set(kScale)), result);
  }
};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
