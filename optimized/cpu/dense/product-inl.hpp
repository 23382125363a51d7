// Products of floats, kept as a significand and an exponent so that no part of one overflows or
// underflows on the way, and the two programs of broadcasted_reduce that need them.

#if defined(ASSAY_DENSE_PRODUCT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_PRODUCT_INL
#undef ASSAY_DENSE_PRODUCT_INL
#else
#define ASSAY_DENSE_PRODUCT_INL
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "assay/multiples.hpp"
#include "dense/exp-inl.hpp"
#include "dense/fold_map_op-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// A fold whose state {s, e} stands for s * 2^e, with s a normal number. So e is -inf for zero, inf
/// for infinity and NaN for NaN, and adding exponents gets the products of those right too.
template <class R>
struct Product {
  using V = Vector<R>;
  using State = Vectors<V, 2>;
  static constexpr int kResults = 2;
  static constexpr Tag<R> kD{};

  static HWY_INLINE V neutral(Tag<R> d) { return hn::Set(d, 1); }
  static HWY_INLINE State start(Tag<R> d) { return {neutral(d), hn::Zero(d)}; }

  static HWY_INLINE State merge_few(const State& a, const State& b) {
    return {hn::Mul(a[0], b[0]), hn::Add(a[1], b[1])};
  }

  /// Gives 1 <= |s| < 2.
  static HWY_INLINE State merge(const State& a, const State& b) {
    const State product = split(hn::Mul(a[0], b[0]));
    return {product[0], hn::Add(a[1], hn::Add(b[1], product[1]))};
  }

  template <class... Terms>
  static HWY_INLINE State add(const State& state, Terms... terms) {
    return merge(state, of(terms...));
  }

  static HWY_INLINE State of(V a, V b) { return of(a, b, neutral(kD), neutral(kD)); }
  static HWY_INLINE State of(V a, V b, V c) { return of(a, b, c, neutral(kD)); }

  /// Terms of moderate size are multiplied without splitting off their exponents. Both paths round
  /// alike.
  static HWY_INLINE State of(V a, V b, V c, V d) {
    const V left = hn::Mul(a, b);
    const V right = hn::Mul(c, d);
    // A sum, since Max could drop a NaN.
    const auto moderate =
        hn::And(hn::Gt(hn::Min(hn::Abs(left), hn::Abs(right)), hn::Set(kD, 0x1p-60)),
                hn::Lt(hn::Add(hn::Abs(left), hn::Abs(right)), hn::Set(kD, 0x1p60)));
    if (HWY_LIKELY(hn::AllTrue(kD, moderate))) return {hn::Mul(left, right), hn::Zero(kD)};
    return merge_few(merge_few(of(a), of(b)), merge_few(of(c), of(d)));
  }

  static HWY_INLINE State of(V x) {
    const V size = hn::Abs(x);
    const auto subnormal = hn::Lt(size, hn::Set(kD, std::numeric_limits<R>::min()));
    const State parts = split(hn::IfThenElse(subnormal, hn::Mul(x, hn::Set(kD, E::kScale)), x));
    V exponent = hn::Sub(parts[1], hn::IfThenElseZero(subnormal, hn::Set(kD, E::kScaleBits)));
    exponent = hn::IfThenElse(hn::Eq(size, hn::Zero(kD)), hn::Neg(hn::Inf(kD)), exponent);
    return {parts[0], hn::IfThenElse(hn::Lt(size, hn::Inf(kD)), exponent, size)};
  }

  static HWY_INLINE V value_of(const State& state) {
    // At these limits the result is zero or infinite already.
    constexpr R kLimit = 2 * E::kBias - 2;
    const V exponent = E::clamp(state[1], kLimit);
    return hn::IfThenElse(hn::IsNaN(exponent), exponent, E::times_power_of_two(state[0], exponent));
  }

 private:
  using E = Exp<R>;

  /// Right only for normal numbers.
  static HWY_INLINE State split(V x) {
    const hn::RebindToUnsigned<Tag<R>> bits;
    const V mask = hn::Inf(kD);
    // The exponent field, moved to the lowest bits of 2^kFractionBits, adds itself to that number.
    const V base = hn::Set(kD, std::uint64_t{1} << E::kFractionBits);
    const V field =
        hn::BitCast(kD, hn::ShiftRight<E::kFractionBits>(hn::BitCast(bits, hn::And(x, mask))));
    return {hn::Or(hn::AndNot(mask, x), neutral(kD)),
            hn::Sub(hn::Or(field, base), hn::Add(base, hn::Set(kD, E::kBias)))};
  }
};

/// Operands: out, self.
template <class T>
using BroadcastProduct = FoldMapOp<Fill, FoldStage<Product<Real<T>>, Element>>;

// The gradient divides the product by each element. That fails for zeros and infinities, so they
// are counted instead, and only their signs are multiplied in. NaN counts as one of each.

struct IsZeroOrNaN : TermBase<TermTraits{.inputs = 1}> {
  template <class V>
  static HWY_INLINE V of(V x) {
    const hn::DFromV<V> d;
    return hn::IfThenZeroElse(hn::Gt(hn::Abs(x), hn::Zero(d)), hn::Set(d, 1));
  }
};

struct IsNotFinite : TermBase<TermTraits{.inputs = 1}> {
  template <class V>
  static HWY_INLINE V of(V x) {
    const hn::DFromV<V> d;
    return hn::IfThenZeroElse(hn::Lt(hn::Abs(x), hn::Inf(d)), hn::Set(d, 1));
  }
};

struct Divisible : TermBase<TermTraits{.inputs = 1}> {
  template <class V>
  static HWY_INLINE V of(V x) {
    const hn::DFromV<V> d;
    const auto divisible = hn::And(hn::Gt(hn::Abs(x), hn::Zero(d)), hn::Lt(hn::Abs(x), hn::Inf(d)));
    return hn::IfThenElse(divisible, x, hn::CopySignToAbs(hn::Set(d, 1), x));
  }
};

struct ProductOfOthers : TermBase<TermTraits{.inputs = 1, .per_slice_values = 4}> {
  template <class V>
  static HWY_INLINE V of(V x, V significand, V exponent, V zeros, V infinities) {
    using P = Product<hn::TFromV<V>>;
    const hn::DFromV<V> d;
    const V special =
        hn::Sub(hn::IfThenElseZero(hn::Gt(infinities, IsNotFinite::of(x)), hn::Inf(d)),
                hn::IfThenElseZero(hn::Gt(zeros, IsZeroOrNaN::of(x)), hn::Inf(d)));
    const auto own = P::of(Divisible::of(x));
    return P::value_of({hn::Div(significand, own[0]), hn::Add(hn::Sub(exponent, own[1]), special)});
  }
};

struct Quotient : TermBase<TermTraits{.inputs = 1, .per_slice_values = 1}> {
  template <class V>
  static HWY_INLINE V of(V x, V product) {
    return hn::Div(product, x);
  }
};

/// Sets `state[0]` and `state[1]` to each slice's product of terms, times its `factor`.
template <class Term, class R>
void multiply(Group& group, const SliceValues& factor, SliceValues* state) {
  group.fold(kFold<Product<R>, Term, R>, 1, nullptr, state);
  for (std::int64_t i = 0; i < group.slices(); i += kLanes<R>) {
    const auto product = Product<R>::merge({get<R>(state[0], i), get<R>(state[1], i)},
                                           Product<R>::of(get<R>(factor, i)));
    put<R>(state[0], i, product[0]);
    put<R>(state[1], i, product[1]);
  }
}

/// Operands: grad_input, self, grad.
template <class R>
void broadcast_product_backward(Group& group) {
  std::array<SliceValues, 4> stats;
  auto& [significand, exponent, zeros, infinities] = stats;
  SliceValues total;
  SumStage::run<R>(group, 2, nullptr, total);
  multiply<Element, R>(group, total, stats.data());
  const std::span powers(exponent.values<R>(), group.slices());
  // A product that is a normal number has no zero or infinite factor, and one division will do.
  const auto is_normal = [](R power) { return std::abs(power) < Exp<R>::kBias; };
  if (std::ranges::all_of(powers, is_normal)) {
    for (std::int64_t i = 0; i < group.slices(); i += kLanes<R>) {
      put<R>(total, i, Product<R>::value_of({get<R>(significand, i), get<R>(exponent, i)}));
    }
    return group.map(kMap<Quotient, R>, 1, &total);
  }
  if (std::ranges::all_of(powers, [](R power) { return std::isfinite(power); })) {
    for (SliceValues* count : {&zeros, &infinities}) {
      std::fill_n(count->values<R>(), round_up(group.slices(), kLanes<R>), 0);
    }
  } else {
    multiply<Divisible, R>(group, total, stats.data());
    group.fold(kFold<Sum, IsZeroOrNaN, R>, 1, nullptr, &zeros);
    group.fold(kFold<Sum, IsNotFinite, R>, 1, nullptr, &infinities);
  }
  group.map(kMap<ProductOfOthers, R>, 1, stats.data());
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
