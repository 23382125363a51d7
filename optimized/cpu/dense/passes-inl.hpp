// The folds, terms and per-slice arithmetic that several dense ops share.

#if defined(ASSAY_DENSE_PASSES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_PASSES_INL
#undef ASSAY_DENSE_PASSES_INL
#else
#define ASSAY_DENSE_PASSES_INL
#endif

#include <limits>

#include "dense/fold-inl.hpp"
#include "dense/group.hpp"
#include "dense/map-inl.hpp"
#include "dense/plan.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// On x86, Max and Min give their second operand if either is NaN. Elsewhere they may drop it.
inline constexpr bool kNaNGivesSecondOperand = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

Staging staging_for(DType dtype);

inline constexpr TargetInfo kTargetInfo{hn::MaxLanes(Tag<float>()) * sizeof(float), staging_for};

/// As visit_float, for Schedule::loop_dtype. That is never a 16-bit type on the one-lane target.
template <class Visitor>
Program visit_loop_float(DType dtype, const Visitor& visitor) {
  if constexpr (kLanes<float> == 1) {
    return dtype == DType::F64 ? visitor(double{}) : visitor(float{});
  } else {
    return visit_float(dtype, visitor);
  }
}

/// A fold whose state is one vector, like its terms.
template <class Operator>
struct SimpleFold : Operator {
  static constexpr int kResults = 1;

  template <class D>
  static HWY_INLINE Vectors<hn::Vec<D>, 1> start(D d) {
    return {Operator::neutral(d)};
  }
  template <class V, class... More>
  static HWY_INLINE Vectors<V, 1> add(const Vectors<V, 1>& state, V term, More... more) {
    if constexpr (requires { Operator::kTakesMany; }) {
      return {Operator::apply(state[0], term, more...)};
    } else {
      ((term = Operator::apply(term, more)), ...);
      return {Operator::apply(state[0], term)};
    }
  }
  template <class V>
  static HWY_INLINE Vectors<V, 1> merge(const Vectors<V, 1>& a, const Vectors<V, 1>& b) {
    return add(a, b[0]);
  }
  template <class V>
  static HWY_INLINE Vectors<V, 1> merge_few(const Vectors<V, 1>& a, const Vectors<V, 1>& b) {
    return merge(a, b);
  }
  template <class V>
  static HWY_INLINE V value_of(const Vectors<V, 1>& state) {
    return state[0];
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

struct TermTraits {
  int inputs = 0;            ///< How many elements `of` takes, one from each input operand.
  int per_slice_values = 0;  ///< How many results of earlier folds `of` takes after the elements.
  /// Whether arithmetic, and not memory, limits the loop, as with exp. `of` then takes Packs.
  bool is_compute_bound = false;
};

template <TermTraits kTraits>
struct TermBase {
  static constexpr bool kComputeBound = kTraits.is_compute_bound;
  static constexpr int kInputs = kTraits.inputs;
  static constexpr int kPerSliceValues = kTraits.per_slice_values;
};

/// The term that is its one argument.
template <TermTraits kTraits>
struct Identity : TermBase<kTraits> {
  template <class V>
  static HWY_INLINE V of(V value) {
    return value;
  }
};

using Element = Identity<TermTraits{.inputs = 1}>;
using Fill = Identity<TermTraits{.per_slice_values = 1}>;

template <class T>
HWY_INLINE Vector<T> get(const SliceValues& stat, std::int64_t i) {
  return hn::Load(Tag<T>(), stat.values<Real<T>>() + i);
}

template <class T>
HWY_INLINE void put(SliceValues& stat, std::int64_t i, Vector<T> value) {
  hn::Store(value, Tag<T>(), stat.values<Real<T>>() + i);
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
