// The loops that fold a tile, for rows and for columns.
//
// No loop has a scalar tail. Lines hold a whole vector, so the last one overlaps the one before.

#if defined(ASSAY_DENSE_FOLD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_FOLD_INL
#undef ASSAY_DENSE_FOLD_INL
#else
#define ASSAY_DENSE_FOLD_INL
#endif

#include <algorithm>
#include <array>

#include "dense/terms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// With SaveTerms::Yes, the terms are also written to the tile's output, as Real<T>.
template <class Fold, class Term, class T, SaveTerms kSave = SaveTerms::No>
class FoldLoops {
 public:
  /// For each vector of the state, an array with a value for each slice, in whole vectors.
  using States = std::array<Real<T>*, Fold::kResults>;

  /// Reads four streams at once, which gives a third more memory bandwidth than one. The streams
  /// are four lines, or four parts of a leftover line.
  static void rows(const Tile& tile, const SliceValues* stats, SliceValues* results) {
    std::int64_t bands = 0;
    if constexpr (kL > 1) {
      if (!Term::kComputeBound || tile.length <= kLongestSlowBand) bands = tile.lines / 4;
      for (std::int64_t i = 0; i < bands; ++i) {
        four_lines(tile, Term::kComputeBound ? 4 * i : i, Term::kComputeBound ? 1 : bands, stats,
                   results);
      }
    }
    for (std::int64_t line = 4 * bands; line < tile.lines; ++line) {
      one_line(tile, line, stats, results);
    }
  }

  static void columns(const Tile& tile, const SliceValues* stats, SliceValues* results) {
    columns_into(tile, stats, states_in(results));
  }

  static HWY_NOINLINE void columns_into(const Tile& tile, const SliceValues* stats,
                                        const States results) {
    const std::int64_t n = tile.length;
    // One line from each quarter of the tile makes four long streams, if the lines are adjacent.
    const std::int64_t quarter = tile.lines / 4;
    for (std::int64_t i = 0; i < quarter; ++i) {
      band<4>(tile, Term::kComputeBound ? 4 * i : i, Term::kComputeBound ? 1 : quarter, stats,
              results);
    }
    const std::int64_t rest = 4 * quarter;
    if (tile.lines - rest == 3) band<3>(tile, rest, 1, stats, results);
    if (tile.lines - rest == 2) band<2>(tile, rest, 1, stats, results);
    if (tile.lines - rest == 1) band<1>(tile, rest, 1, stats, results);
    // The last vector overlaps its neighbour. It was accumulated separately, so that no element
    // counts twice, and now moves to its place.
    if (n % kL != 0) store_state(load_state(results, n / kL * kL), results, n - kL);
  }

  static void merge(SliceValues* earlier, const SliceValues* later, std::int64_t slices) {
    for (std::int64_t i = 0; i < slices; i += kL) {
      const State merged =
          Fold::merge(load_state(states_in(earlier), i), load_state(states_in(later), i));
      store_state(merged, states_in(earlier), i);
    }
  }

 private:
  using R = Real<T>;
  using V = Vector<T>;
  using In = Reader<Term, T>;
  static constexpr bool kSavesTerms = kSave == SaveTerms::Yes;
  using Given = typename In::Given;
  static constexpr int kResults = Fold::kResults;
  using State = Vectors<V, kResults>;
  static constexpr Tag<T> kD{};
  static constexpr std::int64_t kL = kLanes<T>;
  using Four = PackOf<V, 4>;

  /// Loop steps after which an accumulator is added to the total, which bounds the rounding error.
  /// A term passes through at most 3 + 32 + 64 + 8 additions in a tile of rows, and 3 + 65 in a
  /// tile of columns.
  static constexpr std::int64_t kChain = 32;

  /// In bytes. A shorter line is not split into four streams, because streams that share a page
  /// confuse the hardware prefetcher.
  static constexpr std::int64_t kShortestQuartered = 8 << 10;

  /// In elements. Compute-bound terms gain nothing from more memory streams. They take four lines
  /// at a time only to share the cost of starting and ending a line.
  static constexpr std::int64_t kLongestSlowBand = 32 * kL;

  static HWY_INLINE void four_lines(const Tile& tile, std::int64_t first, std::int64_t gap,
                                    const SliceValues* stats, SliceValues* results) {
    // Some folds can add two terms for little more than the cost of one.
    constexpr std::int64_t kStep = Term::kComputeBound ? kL : 2 * kL;
    const std::int64_t n = tile.length;
    const std::int64_t body = n & -kStep;
    const Lines out = tile.out;
    const bool prefetches = tile.prefetches;
    const In in(tile.in.data(), first);
    const auto given = In::given_for_streams(stats, first, {gap, 0});
    const auto terms_at = [&](std::int64_t i) HWY_ATTR __attribute__((always_inline)) {
      if (Term::kComputeBound && prefetches) prefetch_lines<4>(in, out, first, i);
      const Four terms = in.streams(i, {gap, 0}, given);
      keep_lines(terms, out, first, gap, i);
      return terms;
    };
    const State none = Fold::start(kD);
    std::array<State, 4> totals{none, none, none, none};
    for (std::int64_t i = 0; i < body;) {
      std::array<State, 4> chains{none, none, none, none};
      const std::int64_t end = std::min(body, i + kChain * kStep);
      do {
        if constexpr (Term::kComputeBound) {
          add_each<Fold>(chains, terms_at(i));
        } else {
          if (prefetches) in.template prefetch_streams<4, 2>(i, {gap, 0});
          add_each<Fold>(chains, terms_at(i), terms_at(i + kL));
        }
      } while ((i += kStep) < end);
      HWY_UNROLL(4)
      for (int k = 0; k < 4; ++k) totals[k] = Fold::merge(totals[k], chains[k]);
    }
    for (std::int64_t i = body; i < n; i += kL) {
      const std::int64_t at = std::min(i, n - kL);
      add_each<Fold>(totals, terms_at(at).template each<without_first<Fold, V>>(i - at));
    }
    const auto merged = merge_lanes_of_four<Fold>(totals);
    constexpr int kPerState = 16 / sizeof(R);
    HWY_UNROLL(2)
    for (int r = 0; r < kResults; ++r) {
      HWY_UNROLL(4)
      for (int k = 0; k < 4; ++k) {
        results[r].values<R>()[first + k * gap] =
            hn::ExtractLane(merged[k / kPerState][r], k % kPerState);
      }
    }
  }

  static HWY_INLINE void one_line(const Tile& tile, std::int64_t line, const SliceValues* stats,
                                  SliceValues* results) {
    const std::int64_t n = tile.length;
    const std::int64_t ahead = tile.out.ahead;
    const std::int64_t body = n & -(4 * kL);
    const bool quartered =
        !Term::kComputeBound && n * std::int64_t{sizeof(T)} >= kShortestQuartered;
    const std::int64_t gap = quartered ? body / 4 : kL;
    const std::int64_t step = quartered ? kL : 4 * kL;
    const std::int64_t end = quartered ? gap : body;
    const In in(tile.in.data(), line);
    const auto given = In::given_for_streams(stats, line, {0, gap});
    const bool prefetches = tile.prefetches;
    R* kept = kept_line(tile.out, line);
    State total = Fold::start(kD);
    for (std::int64_t i = 0; i < end;) {
      const std::int64_t chain_end = std::min(end, i + step * kChain);
      State chain = Fold::start(kD);
      do {
        if constexpr (Term::kComputeBound) in.template prefetch<4>(i);
        if (!Term::kComputeBound && prefetches) in.template prefetch_streams<4>(i, {0, gap});
        if constexpr (kSavesTerms) prefetch_ahead<4>(kept + i, ahead);
        const Four terms = in.streams(i, {0, gap}, given);
        if constexpr (kSavesTerms) terms.store_to(kept + i);
        chain = terms.template added_to<Fold>(chain);
      } while ((i += step) < chain_end);
      total = Fold::merge(total, chain);
    }
    for (std::int64_t i = body; i < n; i += kL) {
      const std::int64_t at = std::min(i, n - kL);
      const V term = in.template along<1>(at, In::given_for_row(In::per_slice(stats), line))[0];
      if constexpr (kSavesTerms) store(kD, term, kept + at);
      total = Fold::add(total, without_first<Fold>(term, i - at));
    }
    put_row(total, results, line);
  }

  /// Folds `kLines` lines, from line `first` and `gap` apart, into the results.
  template <int kLines>
  static HWY_INLINE void band(const Tile& tile, std::int64_t first, std::int64_t gap,
                              const SliceValues* stats, const States& results) {
    const std::int64_t n = tile.length;
    const Lines out = tile.out;
    const bool prefetches = tile.prefetches;
    const In in(tile.in.data(), first);
    for (std::int64_t i = 0; i < n; i += kL) {
      if (Term::kComputeBound && prefetches) prefetch_lines<kLines>(in, out, first, i);
      if (!Term::kComputeBound && prefetches && i * sizeof(T) % kCacheLine == 0)
        in.template prefetch_streams<kLines>(i, {gap, 0});
      const std::int64_t at = std::min(i, n - kL);
      const auto terms = in.template down<kLines>(at, gap, stats);
      const State earlier = first == 0 ? Fold::start(kD) : load_state(results, i);
      keep_lines(terms, out, first, gap, at);
      store_state(terms.template added_to<Fold>(earlier), results, i);
    }
  }

  /// Prefetches for `kLines` adjacent lines of the tile. It acts only when `i` starts a cache line.
  template <int kLines>
  static HWY_INLINE void prefetch_lines(In in, const Lines& out, std::int64_t first,
                                        std::int64_t i) {
    if (i * sizeof(T) % kCacheLine != 0) return;
    HWY_UNROLL(4)
    for (int k = 0; k < kLines; ++k, in.next_line()) {
      in.template prefetch<1>(i);
      if constexpr (kSavesTerms) prefetch_ahead<1>(kept_line(out, first + k) + i, out.ahead);
    }
  }

  template <class P>
  static HWY_INLINE void keep_lines(const P& terms, const Lines& out, std::int64_t first,
                                    std::int64_t gap, std::int64_t i) {
    if constexpr (kSavesTerms) {
      HWY_UNROLL(4)
      for (int k = 0; k < P::kVectors; ++k)
        store(kD, terms[k], kept_line(out, first + k * gap) + i);
    }
  }

  static HWY_INLINE void put_row(const State& state, SliceValues* results, std::int64_t line) {
    const State total = merge_lanes<Fold>(state);
    HWY_UNROLL(2)
    for (int r = 0; r < kResults; ++r) results[r].values<R>()[line] = hn::GetLane(total[r]);
  }

  static HWY_INLINE R* kept_line(const Lines& out, std::int64_t line) {
    return kSavesTerms ? reinterpret_cast<R*>(out.data + line * out.pitch) : nullptr;
  }

  template <class Values>
  static HWY_INLINE auto states_in(Values* stats) {
    std::array<decltype(stats->template values<R>()), kResults> states;
    HWY_UNROLL(2)
    for (int r = 0; r < kResults; ++r) states[r] = stats[r].template values<R>();
    return states;
  }

  template <class Pointer>
  static HWY_INLINE State load_state(const std::array<Pointer, kResults>& states, std::int64_t i) {
    State state;
    HWY_UNROLL(2)
    for (int r = 0; r < kResults; ++r) state[r] = hn::LoadU(kD, states[r] + i);
    return state;
  }

  static HWY_INLINE void store_state(const State& state, const States& states, std::int64_t i) {
    HWY_UNROLL(2)
    for (int r = 0; r < kResults; ++r) hn::StoreU(state[r], kD, states[r] + i);
  }
};

template <class Fold, class Term, class T, SaveTerms kSave = SaveTerms::No>
inline constexpr Pass kFold{.rows = FoldLoops<Fold, Term, T, kSave>::rows,
                            .columns = FoldLoops<Fold, Term, T, kSave>::columns,
                            .merge = FoldLoops<Fold, Term, T, kSave>::merge,
                            .inputs = Term::kInputs,
                            .results = Fold::kResults,
                            .is_compute_bound = Term::kComputeBound,
                            .saves_terms = kSave == SaveTerms::Yes};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
