// The folds, terms and per-slice arithmetic that several dense ops share.

#if defined(ASSAY_DENSE_PASSES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_PASSES_INL
#undef ASSAY_DENSE_PASSES_INL
#else
#define ASSAY_DENSE_PASSES_INL
#endif

#include <limits>

#include "dense/group.hpp"
#include "dense/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// On x86, Max and Min give their second operand if either is NaN. Elsewhere they may drop it.
inline constexpr bool kNaNGivesSecondOperand = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

Staging staging_for(DType dtype);

inline constexpr Backend kBackend{hn::MaxLanes(Tag<float>()) * sizeof(float), staging_for};

/// A fold whose state is one vector, like its terms.
template <class Operator>
struct SimpleFold : Operator {
  static constexpr int kResults = 1;

  template <class D>
  static HWY_INLINE Vectors<hn::Vec<D>, 1> start(D d) {
    return {Operator::neutral(d)};
  }
  template <class V>
  static HWY_INLINE Vectors<V, 1> add(const Vectors<V, 1>& state, V term) {
    return {Operator::apply(state[0], term)};
  }
  template <class V>
  static HWY_INLINE Vectors<V, 1> merge(const Vectors<V, 1>& a, const Vectors<V, 1>& b) {
    return add(a, b[0]);
  }
};

struct Plus {
  template <class D>
  static HWY_INLINE hn::Vec<D> neutral(D d) {
    return hn::Zero(d);
  }
  template <class V>
  static HWY_INLINE V apply(V a, V b) {
    return hn::Add(a, b);
  }
};

using Sum = SimpleFold<Plus>;

template <int kInputCount, int kGivenCount>
struct Takes {
  static constexpr int kInputs = kInputCount;
  static constexpr int kGiven = kGivenCount;
};

/// The term that is its one argument.
template <int kInputCount, int kGivenCount>
struct Same : Takes<kInputCount, kGivenCount> {
  template <class V>
  static HWY_INLINE V of(V value) {
    return value;
  }
};

using Element = Same<1, 0>;
using Fill = Same<0, 1>;

template <class T>
inline constexpr const Pass& kSum = kFold<Sum, Element, T>;

template <class T>
HWY_INLINE Vector<T> get(const Stat& stat, std::int64_t i) {
  return hn::Load(Tag<T>(), stat.values<Real<T>>() + i);
}

template <class T>
HWY_INLINE void put(Stat& stat, std::int64_t i, Vector<T> value) {
  hn::Store(value, Tag<T>(), stat.values<Real<T>>() + i);
}

template <class T>
void divide_by_length(const Group& group, Stat& stat) {
  const auto length = hn::Set(Tag<T>(), static_cast<Real<T>>(group.slice_length()));
  for (std::int64_t i = 0; i < group.slices(); i += kLanes<T>) {
    put<T>(stat, i, hn::Div(get<T>(stat, i), length));
  }
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
