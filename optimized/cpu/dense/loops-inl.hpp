// The two loop skeletons of the dense ops, fold and map, each for rows and for columns.
//
// A Term says what is computed for each element: `Term::of(inputs..., given...)` takes kInputs
// vectors of elements and kGiven vectors of per-slice values. A Fold says how terms are gathered
// into a State of kResults vectors: `neutral`, `start`, `add` and `merge`.
//
// No loop has a scalar tail. Lines hold a whole vector, so the last one overlaps the one before.

#if defined(ASSAY_DENSE_LOOPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_LOOPS_INL
#undef ASSAY_DENSE_LOOPS_INL
#else
#define ASSAY_DENSE_LOOPS_INL
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "base/vectors-inl.hpp"
#include "dense/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

template <class V, int kCount>
using Vectors = std::array<V, kCount>;

/// Evaluates a Term in a tile with inputs of type T.
template <class Term, class T, class = std::make_index_sequence<Term::kInputs>,
          class = std::make_index_sequence<Term::kGiven>>
class Reader;

template <class Term, class T, std::size_t... I, std::size_t... G>
class Reader<Term, T, std::index_sequence<I...>, std::index_sequence<G...>> {
 public:
  using V = Vector<T>;
  using Given = Vectors<V, Term::kGiven>;

  HWY_INLINE Reader([[maybe_unused]] const Tile& tile, [[maybe_unused]] std::int64_t line)
      : at_{(tile.in[I].data + line * tile.in[I].pitch)...},
        pitch_{tile.in[I].pitch...},
        ahead_{tile.in[I].ahead...} {}

  static HWY_INLINE Given given_for_row([[maybe_unused]] const Stat* stats,
                                        [[maybe_unused]] std::int64_t line) {
    return {hn::Set(Tag<T>(), stats[G].template values<Real<T>>()[line])...};
  }

  static HWY_INLINE Given given_for_columns([[maybe_unused]] const Stat* stats,
                                            [[maybe_unused]] std::int64_t i) {
    return {hn::LoadU(Tag<T>(), stats[G].template values<Real<T>>() + i)...};
  }

  HWY_INLINE V term([[maybe_unused]] std::int64_t i, [[maybe_unused]] const Given& given) const {
    return Term::of(load(Tag<T>(), reinterpret_cast<const T*>(at_[I]) + i)..., given[G]...);
  }

  /// For the `kVectors` vectors from element `i`.
  template <int kVectors>
  HWY_INLINE void prefetch([[maybe_unused]] std::int64_t i) const {
    (prefetch_ahead<kVectors>(reinterpret_cast<const T*>(at_[I]) + i, ahead_[I]), ...);
  }

  HWY_INLINE void next_line() { ((at_[I] += pitch_[I]), ...); }

  template <int kVectors, class Element>
  static HWY_INLINE void prefetch_ahead(const Element* at, std::int64_t ahead) {
    // As an integer, because the address may lie outside the operand. A prefetch never faults.
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(at) + ahead;
    HWY_UNROLL(4)
    for (std::size_t b = 0; b < kVectors * kLanes<T> * sizeof(Element); b += kCacheLine) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(address + b));
    }
  }

 private:
  std::array<const std::byte*, Term::kInputs> at_;
  std::array<std::int64_t, Term::kInputs> pitch_;
  std::array<std::int64_t, Term::kInputs> ahead_;
};

/// With kKeeps, the terms are also written to the tile's output, as Real<T>.
template <class Fold, class Term, class T, bool kKeeps = false>
class FoldLoops {
 public:
  static void rows(const Tile& tile, const Stat* stats, Stat* results) {
    const std::int64_t n = tile.length;
    const std::int64_t ahead = tile.out.ahead;
    const auto repeated = hn::FirstN(kD, -n & (kL - 1));
    In in(tile, 0);
    for (std::int64_t line = 0; line < tile.lines; ++line, in.next_line()) {
      const Given given = In::given_for_row(stats, line);
      R* kept = kept_line(tile, line);
      State total = Fold::start(kD);
      std::int64_t i = 0;
      while (i + 4 * kL <= n) {
        const std::int64_t last = std::min(n, i + 4 * kL * kChain) - 4 * kL;
        State a = Fold::start(kD), b = a, c = a, d = a;
        do {
          prefetch<4>(in, i, kept, ahead);
          a = Fold::add(a, term(in, i, given, kept));
          b = Fold::add(b, term(in, i + kL, given, kept));
          c = Fold::add(c, term(in, i + 2 * kL, given, kept));
          d = Fold::add(d, term(in, i + 3 * kL, given, kept));
          i += 4 * kL;
        } while (i <= last);
        total = Fold::merge(total, Fold::merge(Fold::merge(a, b), Fold::merge(c, d)));
      }
      for (; i + kL <= n; i += kL) {
        prefetch<1>(in, i, kept, ahead);
        total = Fold::add(total, term(in, i, given, kept));
      }
      if (i < n) {
        prefetch<1>(in, i, kept, ahead);
        const V last = term(in, n - kL, given, kept);
        total = Fold::add(total, hn::IfThenElse(repeated, Fold::neutral(kD), last));
      }
      total = merge_lanes<kL / 2>(total);
      HWY_UNROLL(2)
      for (int r = 0; r < kResults; ++r) results[r].values<R>()[line] = hn::GetLane(total[r]);
    }
  }

  static void columns(const Tile& tile, const Stat* stats, Stat* results) {
    const std::int64_t n = tile.length;
    const std::int64_t ahead = tile.out.ahead;
    for (std::int64_t band = 0; band < tile.lines; band += kBand) {
      const std::int64_t band_end = std::min(band + kBand, tile.lines);
      const In top(tile, band);
      for (std::int64_t i = 0; i < n; i += 2 * kL) {
        const std::int64_t left = std::min(i, n - kL);
        const std::int64_t right = std::min(i + kL, n - kL);
        const Given given_left = In::given_for_columns(stats, left);
        const Given given_right = In::given_for_columns(stats, right);
        State a = Fold::start(kD), b = a;
        In in = top;
        for (std::int64_t line = band; line < band_end; ++line, in.next_line()) {
          R* kept = kept_line(tile, line);
          prefetch<2>(in, i, kept, ahead);
          a = Fold::add(a, term(in, left, given_left, kept));
          b = Fold::add(b, term(in, right, given_right, kept));
        }
        if (band > 0) {
          a = Fold::merge(load_state(results, i), a);
          b = Fold::merge(load_state(results, i + kL), b);
        }
        store_state(a, results, i);
        store_state(b, results, i + kL);
      }
    }
    // The overlapping vector was gathered apart from its neighbour, so as to count nothing twice.
    if (n % kL != 0) store_state(load_state(results, n / kL * kL), results, n - kL);
  }

  static void merge(Stat* earlier, const Stat* later, std::int64_t slices) {
    for (std::int64_t i = 0; i < slices; i += kL) {
      store_state(Fold::merge(load_state(earlier, i), load_state(later, i)), earlier, i);
    }
  }

 private:
  using R = Real<T>;
  using V = Vector<T>;
  using In = Reader<Term, T>;
  using Given = typename In::Given;
  static constexpr int kResults = Fold::kResults;
  using State = Vectors<V, kResults>;
  static constexpr Tag<T> kD{};
  static constexpr std::int64_t kL = kLanes<T>;

  /// Terms per accumulator before it is merged away. A row of the longest tile then passes through
  /// at most 32 + 33 + 10 additions, and a column through 8 + 32.
  static constexpr std::int64_t kChain = 32;
  /// Lines read side by side: as many as the L1 cache has ways, should they share a set.
  static constexpr std::int64_t kBand = 8;

  static HWY_INLINE R* kept_line(const Tile& tile, std::int64_t line) {
    return kKeeps ? reinterpret_cast<R*>(tile.out.data + line * tile.out.pitch) : nullptr;
  }

  static HWY_INLINE V term(const In& in, std::int64_t i, const Given& given, R* kept) {
    const V value = in.term(i, given);
    if constexpr (kKeeps) hn::StoreU(value, kD, kept + i);
    return value;
  }

  template <int kVectors>
  static HWY_INLINE void prefetch(const In& in, std::int64_t i, R* kept, std::int64_t ahead) {
    in.template prefetch<kVectors>(i);
    if constexpr (kKeeps) In::template prefetch_ahead<kVectors>(kept + i, ahead);
  }

  static HWY_INLINE State load_state(const Stat* stats, std::int64_t i) {
    State state;
    HWY_UNROLL(2)
    for (int r = 0; r < kResults; ++r) state[r] = hn::LoadU(kD, stats[r].values<R>() + i);
    return state;
  }

  static HWY_INLINE void store_state(const State& state, Stat* stats, std::int64_t i) {
    HWY_UNROLL(2)
    for (int r = 0; r < kResults; ++r) hn::StoreU(state[r], kD, stats[r].values<R>() + i);
  }

  /// Leaves in lane 0 the merger of the first 2 * kHalf lanes.
  template <std::int64_t kHalf>
  static HWY_INLINE State merge_lanes(const State& state) {
    if constexpr (kHalf == 0) {
      return state;
    } else {
      State upper;
      HWY_UNROLL(2)
      for (int r = 0; r < kResults; ++r) upper[r] = upper_lanes<kHalf>(state[r]);
      return merge_lanes<kHalf / 2>(Fold::merge(state, upper));
    }
  }

  /// Brings lanes [kHalf, 2 * kHalf) to the front, in any order.
  template <std::int64_t kHalf>
  static HWY_INLINE V upper_lanes(V v) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (kHalf * sizeof(R) == 32) {
      return hn::ReverseBlocks(kD, v);
    } else if constexpr (kHalf * sizeof(R) == 16) {
      return hn::SwapAdjacentBlocks(v);
    } else if constexpr (kHalf == 2) {
      return hn::Reverse4(kD, v);
    } else {
      return hn::Reverse2(kD, v);
    }
#else
    return v;
#endif
  }
};

/// Reads inputs of type In, and writes the terms as Out.
template <class Term, class In, class Out>
class MapLoops {
 public:
  template <bool kRows>
  static void run(const Tile& tile, const Stat* stats, Stat* /*results*/) {
    const std::int64_t n = tile.length;
    const std::int64_t ahead = tile.out.ahead;
    const bool streams = tile.streams && n * kSize >= kShortestStream;
    Inputs in(tile, 0);
    for (std::int64_t line = 0; line < tile.lines; ++line, in.next_line()) {
      const Line<kRows> terms{in, stats, kRows ? Inputs::given_for_row(stats, line) : Given{}};
      Out* out = reinterpret_cast<Out*>(tile.out.data + line * tile.out.pitch);
      // Computed first, because the loops overwrite part of it if the map is in place.
      const V last = terms[n - kL];
      std::int64_t i = 0;
      if (streams) {
        const std::int64_t head = -reinterpret_cast<std::uintptr_t>(out) % kCacheLine / kSize;
        for (; i < head; i += kL) store_first(kD, terms[i], out + i, std::min(head - i, kL));
        const std::int64_t end = n - (n - head) % (kCacheLine / kSize);
        for (i = head; i < end; i += kL) {
          in.template prefetch<1>(i);
          stream(kD, terms[i], out + i);
        }
        if (i == n) continue;
      }
      for (; i + 2 * kL < n; i += 2 * kL) {
        in.template prefetch<2>(i);
        Inputs::template prefetch_ahead<2>(out + i, ahead);
        store(kD, terms[i], out + i);
        store(kD, terms[i + kL], out + i + kL);
      }
      in.template prefetch<2>(i);
      Inputs::template prefetch_ahead<2>(out + i, ahead);
      if (i + kL < n) store(kD, terms[i], out + i);
      store(kD, last, out + n - kL);
    }
  }

 private:
  using V = Vector<In>;
  using Inputs = Reader<Term, In>;
  using Given = typename Inputs::Given;
  static constexpr Tag<In> kD{};
  static constexpr std::int64_t kL = kLanes<In>;
  static constexpr std::int64_t kSize = sizeof(Out);

  /// In bytes. The ragged ends of shorter lines would cost more than streaming saves.
  static constexpr std::int64_t kShortestStream = 256;

  template <bool kRows>
  struct Line {
    HWY_INLINE V operator[](std::int64_t i) const {
      return in.term(i, kRows ? given : Inputs::given_for_columns(stats, i));
    }

    Inputs in;
    const Stat* stats;
    Given given;
  };
};

template <class Fold, class Term, class T, bool kKeeps = false>
inline constexpr Pass kFold{.rows = FoldLoops<Fold, Term, T, kKeeps>::rows,
                            .columns = FoldLoops<Fold, Term, T, kKeeps>::columns,
                            .merge = FoldLoops<Fold, Term, T, kKeeps>::merge,
                            .results = Fold::kResults};

template <class Term, class In, class Out = In>
inline constexpr Pass kMap{.rows = MapLoops<Term, In, Out>::template run<true>,
                           .columns = MapLoops<Term, In, Out>::template run<false>};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
