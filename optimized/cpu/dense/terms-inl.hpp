// What the loops are made from.
//
// A Term says what is computed for each element: `Term::of(inputs..., given...)` takes kInputs
// vectors of elements and kPerSliceValues vectors of per-slice values, or if it is kComputeBound,
// Packs of them. A Fold says how terms are gathered into a state of kResults vectors: `start` makes
// an empty one, `add` takes up to four terms into one, and `merge` joins two. `merge_few` does that
// for the lanes of a vector, and may skip what only long chains need. `value_of` gives the result,
// and `neutral` is a term that changes nothing.

#if defined(ASSAY_DENSE_TERMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_TERMS_INL
#undef ASSAY_DENSE_TERMS_INL
#else
#define ASSAY_DENSE_TERMS_INL
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "dense/pack-inl.hpp"
#include "dense/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

template <class V, std::size_t kCount>
using Vectors = std::array<V, kCount>;

/// Prefetches the line that lies `ahead` bytes past `at`.
HWY_INLINE void prefetch_line(const void* at, std::int64_t ahead) {
  // As an integer, because the address may lie outside the operand. A prefetch never faults.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at) + ahead));
}

/// Prefetches what lies `ahead` bytes past `kVectors` vectors of elements.
template <int kVectors, class T>
HWY_INLINE void prefetch_ahead(const T* at, std::int64_t ahead) {
  constexpr std::int64_t kBytes = kVectors * kLanes<T> * sizeof(T);
  HWY_UNROLL(4)
  for (std::int64_t b = 0; b < kBytes; b += kCacheLine) prefetch_line(at, ahead + b);
}

/// `Term::of` for Packs of type P.
template <class Term, class P, class... Packs>
HWY_INLINE P evaluate(const Packs&... arguments) {
  if constexpr (Term::kComputeBound) {
    return Term::of(arguments...);
  } else {
    P terms;
    HWY_UNROLL(4)
    for (int k = 0; k < P::kVectors; ++k) terms.vectors[k] = Term::of(arguments[k]...);
    return terms;
  }
}

struct Gap {
  std::int64_t lines;
  std::int64_t elements;
};

/// Evaluates a Term in a tile with inputs of type T.
template <class Term, class T, class = std::make_index_sequence<Term::kInputs>,
          class = std::make_index_sequence<Term::kPerSliceValues>>
class Reader;

template <class Term, class T, std::size_t... I, std::size_t... G>
class Reader<Term, T, std::index_sequence<I...>, std::index_sequence<G...>> {
 public:
  using V = Vector<T>;
  using Given = Vectors<V, Term::kPerSliceValues>;
  using StreamsGiven = std::array<PackOf<V, 4>, Term::kPerSliceValues>;
  using PerSlice = std::array<const Real<T>*, Term::kPerSliceValues>;

  HWY_INLINE Reader([[maybe_unused]] const Lines* in, [[maybe_unused]] std::int64_t line)
      : at_{(in[I].data + line * in[I].pitch)...}, pitch_{in[I].pitch...}, ahead_{in[I].ahead...} {}

  static HWY_INLINE PerSlice per_slice([[maybe_unused]] const SliceValues* stats) {
    return {stats[G].template values<Real<T>>()...};
  }

  static HWY_INLINE Given given_for_row([[maybe_unused]] const PerSlice& values,
                                        [[maybe_unused]] std::int64_t line) {
    return {hn::Set(Tag<T>(), values[G][line])...};
  }

  static HWY_INLINE StreamsGiven given_for_streams([[maybe_unused]] const SliceValues* stats,
                                                   [[maybe_unused]] std::int64_t line,
                                                   [[maybe_unused]] Gap gap) {
    return {PackOf<V, 4>::broadcast(stats[G].template values<Real<T>>() + line, gap.lines)...};
  }

  /// The last kPerSliceValues of (`first`, `second`).
  template <class Value>
  static HWY_INLINE std::array<Value, Term::kPerSliceValues> last_of(
      [[maybe_unused]] const Value& first, [[maybe_unused]] const Value& second) {
    return {(G + 1 == sizeof...(G) ? second : first)...};
  }

  /// The terms of `kCount` adjacent vectors of one slice, from element `i`.
  template <int kCount>
  HWY_INLINE auto along([[maybe_unused]] std::int64_t i,
                        [[maybe_unused]] const Given& given) const {
    using P = PackOf<V, kCount>;
    return evaluate<Term, P>(P::load_from(input(I) + i)..., P::all(given[G])...);
  }

  /// The terms of `kCount` adjacent vectors, with one slice in each lane, from slice `i`.
  template <int kCount>
  HWY_INLINE auto across([[maybe_unused]] std::int64_t i,
                         [[maybe_unused]] const PerSlice& values) const {
    using P = PackOf<V, kCount>;
    return evaluate<Term, P>(P::load_from(input(I) + i)..., P::load_from(values[G] + i)...);
  }

  /// The terms of one vector of slices, from slice `i`, in each of `kCount` lines that are `gap`
  /// apart.
  template <int kCount>
  HWY_INLINE auto down(std::int64_t i, std::int64_t gap,
                       [[maybe_unused]] const SliceValues* stats) const {
    using P = PackOf<V, kCount>;
    return evaluate<Term, P>(P::load_from(input(I) + i, gap * pitch_[I])...,
                             P::all(load(Tag<T>(), stats[G].template values<Real<T>>() + i))...);
  }

  /// For one vector in each of four streams, from element `i` of the first. Each stream starts
  /// `gap.lines` lines and `gap.elements` elements after the one before.
  HWY_INLINE auto streams(std::int64_t i, Gap gap,
                          [[maybe_unused]] const StreamsGiven& given) const {
    using P = PackOf<V, 4>;
    return evaluate<Term, P>(P::load_from(input(I) + i, bytes_in(gap, I))..., given[G]...);
  }

  /// For the `kVectors` vectors from element `i`.
  template <int kVectors>
  HWY_INLINE void prefetch([[maybe_unused]] std::int64_t i) const {
    (prefetch_ahead<kVectors>(input(I) + i, ahead_[I]), ...);
  }

  /// For rows that are read from memory in order.
  HWY_INLINE void touch_pages_ahead([[maybe_unused]] std::int64_t i) const {
    (touch_page_ahead(input(I) + i, kPagesAhead), ...);
  }

  /// For the `kVectors` vectors from element `i` of each of `kStreams` streams.
  template <int kStreams, int kVectors = 1>
  HWY_INLINE void prefetch_streams([[maybe_unused]] std::int64_t i,
                                   [[maybe_unused]] Gap gap) const {
    HWY_UNROLL(4)
    for (int k = 0; k < kStreams; ++k) {
      (prefetch_ahead<kVectors>(input(I) + i, ahead_[I] + k * bytes_in(gap, I)), ...);
    }
  }

  HWY_INLINE void next_line() { ((at_[I] += pitch_[I]), ...); }

 private:
  HWY_INLINE const T* input(std::size_t k) const { return reinterpret_cast<const T*>(at_[k]); }
  HWY_INLINE std::int64_t bytes_in(Gap gap, std::size_t k) const {
    return gap.lines * pitch_[k] + gap.elements * std::int64_t{sizeof(T)};
  }

  std::array<const std::byte*, Term::kInputs> at_;
  std::array<std::int64_t, Term::kInputs> pitch_;
  std::array<std::int64_t, Term::kInputs> ahead_;
};

/// Brings the second `kBytes` bytes of a vector to the front, in any order.
template <std::size_t kBytes, class V>
HWY_INLINE V bring_forward(V v) {
#if HWY_TARGET != HWY_SCALAR
  const hn::DFromV<V> d;
  if constexpr (kBytes == 32) {
    return hn::ReverseBlocks(d, v);
  } else if constexpr (kBytes == 16) {
    return hn::SwapAdjacentBlocks(v);
  } else if constexpr (kBytes == 2 * sizeof(hn::TFromV<V>)) {
    return hn::Reverse4(d, v);
  } else {
    return hn::Reverse2(d, v);
  }
#else
  return v;
#endif
}

/// Merges the first `kBytes` bytes down to `kLeft` bytes, or by default to lane 0.
template <class Fold, std::size_t kLeft = 0, class V, std::size_t kCount,
          std::size_t kBytes = sizeof(V)>
HWY_INLINE std::array<V, kCount> merge_lanes(const std::array<V, kCount>& state) {
  if constexpr (kBytes == std::max(kLeft, sizeof(hn::TFromV<V>))) {
    return state;
  } else {
    std::array<V, kCount> upper;
    HWY_UNROLL(2)
    for (std::size_t r = 0; r < kCount; ++r) upper[r] = bring_forward<kBytes / 2>(state[r]);
    return merge_lanes<Fold, kLeft, V, kCount, kBytes / 2>(Fold::merge_few(state, upper));
  }
}

/// Merges the lanes of each of four states. Interleaving them first lets each step serve several.
/// Every 16 bytes of the result hold the four results in order, which for 8-byte lanes takes two
/// states. Not for one-lane vectors.
template <class Fold, class V, std::size_t kCount>
HWY_INLINE auto merge_lanes_of_four(const std::array<Vectors<V, kCount>, 4>& states) {
  using State = Vectors<V, kCount>;
  const hn::DFromV<V> d;
  const auto join = [&](auto units, const State& a, const State& b) HWY_ATTR {
    State lower, upper;
    HWY_UNROLL(2)
    for (std::size_t r = 0; r < kCount; ++r) {
      const auto left = hn::BitCast(units, a[r]), right = hn::BitCast(units, b[r]);
      lower[r] = hn::BitCast(d, InterleaveLower(units, left, right));
      upper[r] = hn::BitCast(d, InterleaveUpper(units, left, right));
    }
    return Fold::merge_few(lower, upper);
  };
  const State front = join(d, states[0], states[1]);
  const State back = join(d, states[2], states[3]);
  if constexpr (sizeof(hn::TFromV<V>) == 4) {
    const State all = join(hn::Repartition<double, decltype(d)>(), front, back);
    return std::array<State, 1>{merge_lanes<Fold, 16>(all)};
  } else {
    return std::array<State, 2>{merge_lanes<Fold, 16>(front), merge_lanes<Fold, 16>(back)};
  }
}

/// Adds vector k of each Pack to state k.
template <class Fold, class State, class... Packs>
HWY_INLINE void add_each(std::array<State, 4>& states, const Packs&... terms) {
  HWY_UNROLL(4)
  for (int k = 0; k < 4; ++k) states[k] = Fold::add(states[k], terms[k]...);
}

/// Sets the first `lanes` lanes to the neutral term. An overlapping vector repeats them, and they
/// must not count twice.
template <class Fold, class V>
HWY_INLINE V without_first(V term, std::int64_t lanes) {
  const hn::DFromV<V> d;
  return hn::IfThenElse(hn::FirstN(d, lanes), Fold::neutral(d), term);
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
