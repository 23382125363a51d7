// The two loop skeletons of the dense ops, fold and map, each for rows and for columns.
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
#include <cstring>
#include <utility>

#include "dense/terms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// With kKeeps, the terms are also written to the tile's output, as Real<T>.
template <class Fold, class Term, class T, bool kKeeps = false>
class FoldLoops {
 public:
  static void rows(const Tile& tile, const Stat* stats, Stat* results) {
    const std::int64_t n = tile.length;
    const std::int64_t ahead = tile.out.ahead;
    const bool prefetches = Term::kSlow && tile.prefetches;
    const auto repeated = hn::FirstN(kD, -n & (kL - 1));
    // Each step takes four vectors: adjacent ones, or one from each quarter of a long line.
    const std::int64_t body = n & -(4 * kL);
    const bool quartered = !Term::kSlow && n * std::int64_t{sizeof(T)} >= kShortestQuartered;
    const std::int64_t gap = quartered ? body / 4 : kL;
    const std::int64_t step = quartered ? kL : 4 * kL;
    const std::int64_t end = quartered ? gap : body;
    // Shorter lines are taken from each quarter of the tile in turn.
    const std::int64_t quarter = Term::kSlow || quartered ? 0 : tile.lines / 4;
    for (std::int64_t turn = 0; turn < tile.lines; ++turn) {
      const std::int64_t line = turn < 4 * quarter ? (turn & 3) * quarter + (turn >> 2) : turn;
      const In in(tile.in.data(), line);
      const Given given = In::given_for_row(stats, line);
      R* kept = kept_line(tile.out, line);
      State total = Fold::start(kD);
      for (std::int64_t i = 0; i < end;) {
        const std::int64_t chain_end = std::min(end, i + step * kChain);
        State chain = Fold::start(kD);
        do {
          if (prefetches) prefetch<4>(in, i, kept, ahead);
          const V a = term(in, i, given, kept);
          const V b = term(in, i + gap, given, kept);
          const V c = term(in, i + 2 * gap, given, kept);
          const V d = term(in, i + 3 * gap, given, kept);
          chain = Fold::merge(chain, Fold::of(a, b, c, d));
          i += step;
        } while (i < chain_end);
        total = Fold::merge(total, chain);
      }
      std::int64_t i = body;
      for (; i + kL <= n; i += kL) {
        if (prefetches) prefetch<1>(in, i, kept, ahead);
        total = Fold::merge(total, Fold::of(term(in, i, given, kept)));
      }
      if (i < n) {
        if (prefetches) prefetch<1>(in, i, kept, ahead);
        const V last = term(in, n - kL, given, kept);
        total = Fold::merge(total, Fold::of(hn::IfThenElse(repeated, Fold::neutral(kD), last)));
      }
      total = merge_lanes<Fold>(total);
      HWY_UNROLL(2)
      for (int r = 0; r < kResults; ++r) results[r].values<R>()[line] = hn::GetLane(total[r]);
    }
  }

  static void columns(const Tile& tile, const Stat* stats, Stat* results) {
    const std::int64_t n = tile.length;
    // One line from each quarter of the tile makes four long streams, if the lines are adjacent.
    const std::int64_t quarter = tile.lines / 4;
    for (std::int64_t i = 0; i < quarter; ++i) {
      band(tile, Term::kSlow ? 4 * i : i, Term::kSlow ? 1 : quarter, stats, results, First<4>());
    }
    const std::int64_t rest = 4 * quarter;
    if (tile.lines - rest == 3) band(tile, rest, 1, stats, results, First<3>());
    if (tile.lines - rest == 2) band(tile, rest, 1, stats, results, First<2>());
    if (tile.lines - rest == 1) band(tile, rest, 1, stats, results, First<1>());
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
  template <std::size_t kCount>
  using First = std::make_index_sequence<kCount>;
  static constexpr int kResults = Fold::kResults;
  using State = Vectors<V, kResults>;
  static constexpr Tag<T> kD{};
  static constexpr std::int64_t kL = kLanes<T>;

  /// Steps before a row's accumulator is merged away. A term of the longest tile then passes
  /// through at most 3 + 32 + 32 + 8 additions, and one of the tallest through 3 + 65.
  static constexpr std::int64_t kChain = 32;

  /// In bytes. One core draws half as much again from memory when it follows several streams, but
  /// streams that share a page only confuse the hardware prefetcher.
  static constexpr std::int64_t kShortestQuartered = 8 << 10;

  /// Folds the lines `first + K * gap` into the results.
  template <std::size_t... K>
  static HWY_INLINE void band(const Tile& tile, std::int64_t first, std::int64_t gap,
                              const Stat* stats, Stat* results,
                              std::index_sequence<K...> /*lines*/) {
    const std::int64_t n = tile.length;
    const Lines out = tile.out;
    const bool prefetches = Term::kSlow && tile.prefetches;
    const std::array<In, sizeof...(K)> lines{In(tile.in.data(), first + K * gap)...};
    for (std::int64_t i = 0; i < n; i += kL) {
      if (prefetches && i * sizeof(T) % kCacheLine == 0) {
        (prefetch<1>(lines[K], i, kept_line(out, first + K * gap), out.ahead), ...);
      }
      const std::int64_t at = std::min(i, n - kL);
      const Given given = In::given_for_columns(stats, at);
      // All loads come first: with a pitch of 4 KiB, each would wait for the store before it.
      const Vectors<V, sizeof...(K)> terms{lines[K].term(at, given)...};
      if constexpr (kKeeps) (hn::StoreU(terms[K], kD, kept_line(out, first + K * gap) + at), ...);
      const State earlier = first == 0 ? Fold::start(kD) : load_state(results, i);
      store_state(Fold::merge(earlier, Fold::of(terms[K]...)), results, i);
    }
  }

  static HWY_INLINE R* kept_line(const Lines& out, std::int64_t line) {
    return kKeeps ? reinterpret_cast<R*>(out.data + line * out.pitch) : nullptr;
  }

  static HWY_INLINE V term(const In& in, std::int64_t i, const Given& given, R* kept) {
    const V value = in.term(i, given);
    if constexpr (kKeeps) hn::StoreU(value, kD, kept + i);
    return value;
  }

  template <int kVectors>
  static HWY_INLINE void prefetch(const In& in, std::int64_t i, R* kept, std::int64_t ahead) {
    in.template prefetch<kVectors>(i);
    if constexpr (kKeeps) prefetch_ahead<kVectors>(kept + i, ahead);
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
};

/// Reads inputs of type In, and writes the terms as Out.
template <class Term, class In, class Out>
class MapLoops {
 public:
  template <bool kRows>
  static void run(const Tile& tile, const Stat* stats, Stat* /*results*/) {
    const std::int64_t n = tile.length;
    const std::int64_t ahead = tile.out.ahead;
    const bool prefetches = tile.prefetches;
    const bool streams = tile.streams && n * kSize >= kShortestStream;
    Inputs in(tile.in.data(), 0);
    for (std::int64_t line = 0; line < tile.lines; ++line, in.next_line()) {
      const Line<kRows> terms{in, stats, kRows ? Inputs::given_for_row(stats, line) : Given{}};
      Out* out = reinterpret_cast<Out*>(tile.out.data + line * tile.out.pitch);
      if constexpr (!kRows && Term::kInputs == 0 && kSize == 2) {
        // All lines are alike, and copying is quicker than rounding again.
        if (line > 0 && !streams) {
          std::memcpy(out, tile.out.data, n * kSize);
          continue;
        }
      }
      std::int64_t i = streams ? stream_line(terms, out, n) : 0;
      const bool ragged = ((n - i) & (kL - 1)) != 0;
      // Computed first, because the loops overwrite part of it if the map is in place.
      const V last = ragged ? terms[n - kL] : hn::Zero(kD);
      for (; i + 4 * kL <= n; i += 4 * kL) {
        if (prefetches) {
          if constexpr (Term::kSlow) in.template prefetch<4>(i);
          prefetch_ahead<4>(out + i, ahead);
        }
        const V a = terms[i], b = terms[i + kL], c = terms[i + 2 * kL], d = terms[i + 3 * kL];
        store_pair(kD, a, b, out + i);
        store_pair(kD, c, d, out + i + 2 * kL);
      }
      for (; i + kL <= n; i += kL) store(kD, terms[i], out + i);
      if (ragged) store(kD, last, out + n - kL);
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

  /// Writes up to the end of the last whole cache line, and gives that position. Never in place.
  template <class Terms>
  static HWY_INLINE std::int64_t stream_line(const Terms& terms, Out* out, std::int64_t n) {
    const std::int64_t head = -reinterpret_cast<std::uintptr_t>(out) % kCacheLine / kSize;
    const std::int64_t end = n - (n - head) % (kCacheLine / kSize);
    for (std::int64_t i = 0; i < head; i += kL) {
      store_first(kD, terms[i], out + i, std::min(head - i, kL));
    }
    for (std::int64_t i = head; i < end; i += kL) {
      terms.in.template prefetch<1>(i);
      stream(kD, terms[i], out + i);
    }
    return end;
  }
};

template <class Fold, class Term, class T, bool kKeeps = false>
inline constexpr Pass kFold{.rows = FoldLoops<Fold, Term, T, kKeeps>::rows,
                            .columns = FoldLoops<Fold, Term, T, kKeeps>::columns,
                            .merge = FoldLoops<Fold, Term, T, kKeeps>::merge,
                            .inputs = Term::kInputs,
                            .results = Fold::kResults,
                            .keeps = kKeeps};

template <class Term, class In, class Out = In>
inline constexpr Pass kMap{.rows = MapLoops<Term, In, Out>::template run<true>,
                           .columns = MapLoops<Term, In, Out>::template run<false>,
                           .inputs = Term::kInputs};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
