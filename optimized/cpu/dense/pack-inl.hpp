// A Pack applies each operation of a formula to several vectors before the next operation.
// Compilers keep the source order, so this interleaving lets the core overlap the independent
// chains.

#if defined(ASSAY_DENSE_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_PACK_INL
#undef ASSAY_DENSE_PACK_INL
#else
#define ASSAY_DENSE_PACK_INL
#endif

#include <cstddef>
#include <utility>

#include "base/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// K is the sequence 0, 1, 2 and so on, with one entry for each vector. Use PackOf.
template <class V, std::size_t... K>
struct Pack {
  using Lane = hn::TFromV<V>;
  static constexpr std::int64_t kVectors = sizeof...(K);
  static constexpr hn::DFromV<V> kD{};

  static HWY_INLINE Pack all(V vector) { return {((void)K, vector)...}; }
  static HWY_INLINE Pack all(Lane value) { return all(hn::Set(kD, value)); }

  /// A vector for each of some values that lie `gap` elements apart.
  static HWY_INLINE Pack broadcast(const Lane* first, std::int64_t gap) {
    return {hn::Set(kD, first[std::int64_t{K} * gap])...};
  }

  /// Vectors that start `gap` bytes apart.
  template <class T>
  static HWY_INLINE Pack load_from(const T* first, std::int64_t gap = kLanes<T> * sizeof(T)) {
    const auto* bytes = reinterpret_cast<const std::byte*>(first);
    return {load(kD, reinterpret_cast<const T*>(bytes + std::int64_t{K} * gap))...};
  }

  /// Stores the vectors next to each other, with streaming stores if `streams`. A Pack of one
  /// vector ignores `streams`.
  template <class T>
  HWY_INLINE void store_to(T* to, [[maybe_unused]] bool streams = false) const {
    if constexpr (kVectors == 1) {
      store(kD, vectors[0], to);
    } else {
      static_assert(kVectors == 4);
      if (streams) touch_page_ahead(to);
      store_pair(kD, vectors[0], vectors[1], to, streams);
      store_pair(kD, vectors[2], vectors[3], to + 2 * kLanes<T>, streams);
    }
  }

  template <class Fold, class State>
  HWY_INLINE State added_to(const State& state) const {
    return Fold::add(state, vectors[K]...);
  }

  /// `kFunction(vector, arguments...)` for each vector.
  template <auto kFunction, class... Arguments>
  HWY_INLINE Pack each(Arguments... arguments) const {
    return {kFunction(vectors[K], arguments...)...};
  }

  HWY_INLINE V operator[](std::size_t k) const { return vectors[k]; }
  HWY_INLINE Pack operator-(const Pack& b) const { return {hn::Sub(vectors[K], b[K])...}; }
  HWY_INLINE Pack operator*(const Pack& b) const { return {hn::Mul(vectors[K], b[K])...}; }

  /// *this + a * b.
  HWY_INLINE Pack plus_product(const Pack& a, const Pack& b) const {
    return {hn::MulAdd(a[K], b[K], vectors[K])...};
  }
  HWY_INLINE Pack minus_product(const Pack& a, const Pack& b) const {
    return {hn::NegMulAdd(a[K], b[K], vectors[K])...};
  }

  HWY_INLINE bool any_above(Lane limit) const {
    auto above = hn::MaskFalse(kD);
    ((above = hn::Or(above, hn::Gt(vectors[K], hn::Set(kD, limit)))), ...);
    return !hn::AllFalse(kD, above);
  }

  V vectors[kVectors];
};

template <class V, std::size_t... K>
Pack<V, K...> pack_for(std::index_sequence<K...>);

template <class V, std::size_t kCount>
using PackOf = decltype(pack_for<V>(std::make_index_sequence<kCount>()));

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
