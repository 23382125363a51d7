// Runs a FoldMapOp over whole rows with its steps overlapped: while one row is mapped, the next
// ones are folded, in the same loop. Reads, arithmetic and writes then proceed at once, where
// separate passes would each wait for one of them. A row's result does not depend on its
// neighbours.

#if defined(ASSAY_DENSE_PIPELINE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_PIPELINE_INL
#undef ASSAY_DENSE_PIPELINE_INL
#else
#define ASSAY_DENSE_PIPELINE_INL
#endif

#include <algorithm>
#include <array>
#include <bit>

#include "dense/map-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// One FoldStage's work on row after row. With SaveTerms::Yes, it writes each row's terms to
/// `kept`.
template <class Stage, class T, SaveTerms kSave>
class RowFold {
 public:
  using V = Vector<T>;
  using State = Vectors<V, Stage::Fold::kResults>;
  /// Partial results for pairwise summation. Entry k covers 2^k chains, and is valid if bit k of
  /// the chain count is set.
  using Chains = std::array<State, 16>;

  /// The elements that `add` takes.
  static constexpr std::int64_t kStep = 4 * kLanes<T>;
  /// In elements. A term then passes through at most 3 + 64 + 4 + 12 + 4 additions.
  static constexpr std::int64_t kChain = 64 * kStep;

  HWY_INLINE RowFold(const Tile& tile, std::int64_t line, std::byte* kept)
      : in_(&tile.in[Stage::kFirstInput], line), kept_(reinterpret_cast<Real<T>*>(kept)) {}

  /// `earlier` is the row's result from the stage before.
  HWY_INLINE void start_row(V earlier) {
    given_ = In::last_of(earlier, earlier);
    state_ = Fold::start(kD);
  }

  HWY_INLINE void prefetch(std::int64_t i, bool is_beyond_cache) const {
    in_.template prefetch<4>(i);
    if (is_beyond_cache) in_.touch_pages_ahead(i);
  }

  HWY_INLINE PackOf<V, 4> add(std::int64_t i) {
    const auto terms = in_.template along<4>(i, given_);
    state_ = terms.template added_to<Fold>(state_);
    return terms;
  }

  HWY_INLINE void keep(std::int64_t i, const PackOf<V, 4>& terms) const {
    if constexpr (kSave == SaveTerms::Yes) terms.store_to(kept_ + i);
  }

  /// Moves the current accumulator into `chains`. `count` is the number of earlier calls for this
  /// row.
  HWY_INLINE void end_chain(Chains& chains, std::uint64_t count) {
    int level = 0;
    for (; (count >> level & 1U) != 0; ++level) state_ = Fold::merge(chains[level], state_);
    chains[level] = state_;
    state_ = Fold::start(kD);
  }

  /// Adds the elements from `i` to `n`, and gives the row's result in every lane.
  HWY_INLINE V end_row(std::int64_t i, std::int64_t n, const Chains& chains, std::uint64_t count) {
    for (; i < n; i += kL) {
      const std::int64_t at = std::min(i, n - kL);
      V term = in_.template along<1>(at, given_)[0];
      if constexpr (kSave == SaveTerms::Yes) store(kD, term, kept_ + at);
      if (at < i) term = without_first<Fold>(term, i - at);
      state_ = Fold::add(state_, term);
    }
    for (; count != 0; count &= count - 1) {
      state_ = Fold::merge(chains[std::countr_zero(count)], state_);
    }
    in_.next_line();
    return hn::Set(kD, hn::GetLane(Fold::value_of(merge_lanes<Fold>(state_))));
  }

 private:
  using Fold = typename Stage::Fold;
  using In = Reader<typename Stage::Term, T>;
  static constexpr Tag<T> kD{};
  static constexpr std::int64_t kL = kLanes<T>;

  In in_;
  Real<T>* kept_;
  typename In::Given given_;
  State state_;
};

/// The map of row after row. A row's edges are written first. With kReadsSavedTerms, step `i` reads
/// nothing before `i`, so the next row may be saved over this one.
template <class Term, class In, class Out, bool kReadsSavedTerms>
class RowMap {
 public:
  using V = Vector<Out>;

  HWY_INLINE RowMap(const Lines* inputs, const Tile& tile, std::int64_t line)
      : in_(inputs, line),
        out_(tile.out.data + line * tile.out.pitch),
        pitch_(tile.out.pitch),
        aligns_(tile.length * kSize >= kShortestAligned) {
    const std::uintptr_t edges =
        reinterpret_cast<std::uintptr_t>(out_) | pitch_ | tile.length * kSize;
    streams_ = tile.streams && (aligns_ || edges % kCacheLine == 0);
  }

  HWY_INLINE void start_row(V first, V second, std::int64_t n) {
    given_ = Inputs::last_of(first, second);
    body_ = aligns_ ? LineBody<Out>::aligned(out(0), n) : LineBody<Out>::of(n);
    // Where possible, stores lag behind the loads, so that the next loads do not wait for them.
    shift_ = kReadsSavedTerms ? body_.begin : body_.end - LineBody<Out>::of(n).end;
    body_.for_each_edge(n, [&](std::int64_t i) HWY_ATTR {
      if (streams_) prefetch_ahead<1>(out(i), pitch_);
      in_.template along<1>(i, given_).store_to(out(i));
    });
  }

  HWY_INLINE void prefetch(std::int64_t i) const {
    if (!streams_) prefetch_ahead<4>(out(i), kPrefetchBytes);
  }

  HWY_INLINE void prefetch_inputs(std::int64_t i) const { in_.template prefetch<4>(i); }

  HWY_INLINE void write(std::int64_t i) const {
    i += shift_;
    if (HWY_LIKELY(kReadsSavedTerms ? i < body_.end : i >= body_.begin)) {
      in_.template along<4>(i, given_).store_to(out(i), streams_);
    }
  }

  HWY_INLINE void end_row() {
    in_.next_line();
    out_ += pitch_;
  }

 private:
  using Inputs = Reader<Term, In>;
  static constexpr std::int64_t kSize = sizeof(Out);

  /// In bytes. In shorter rows, the vectors that are written twice cost more than alignment saves.
  static constexpr std::int64_t kShortestAligned = 1024;

  HWY_INLINE Out* out(std::int64_t i) const { return reinterpret_cast<Out*>(out_) + i; }

  Inputs in_;
  typename Inputs::Given given_;
  std::byte* out_;
  std::int64_t pitch_;
  bool aligns_;
  bool streams_;
  LineBody<Out> body_{};
  std::int64_t shift_ = 0;
};

/// The stages that one instance of the pipeline's loop runs.
struct ActiveStages {
  bool first = false;
  bool second = false;
  bool map = false;
};

/// Iteration t runs the first fold on row t, the second fold (if there is one) on row t - 1, and
/// the map on the row before that.
template <class FoldMapOp, class T>
class Pipeline {
 public:
  /// A RowsKernel.
  static void run(const Tile& tile, std::byte* scratch) {
    Results results{hn::Zero(Tag<T>()), hn::Zero(Tag<T>()), hn::Zero(Tag<T>())};
    for (std::int64_t iteration = 0; iteration < tile.lines + kLag; ++iteration) {
      if (iteration == kLag && iteration < tile.lines) {
        run_iterations<ActiveStages{.first = true, .second = kLag == 2, .map = true}>(
            tile, scratch, iteration, tile.lines - iteration, results);
        iteration = tile.lines;
      }
      // While the pipeline fills and drains, the parts run one after another.
      if (iteration >= kLag)
        run_iterations<ActiveStages{.map = true}>(tile, scratch, iteration, 1, results);
      if constexpr (kLag == 2) {
        if (iteration >= 1 && iteration <= tile.lines) {
          run_iterations<ActiveStages{.second = true}>(tile, scratch, iteration, 1, results);
        }
      }
      if (iteration < tile.lines)
        run_iterations<ActiveStages{.first = true}>(tile, scratch, iteration, 1, results);
    }
  }

 private:
  using R = Real<T>;
  using V = Vector<T>;
  using FirstFold = RowFold<typename FoldMapOp::First, T, SaveTerms::No>;
  using SecondFold = RowFold<typename FoldMapOp::Second, T, FoldMapOp::kSave>;
  using Map = RowMap<typename FoldMapOp::Map, std::conditional_t<FoldMapOp::kSavesTerms, R, T>, T,
                     FoldMapOp::kSavesTerms>;

  static constexpr std::int64_t kLag = FoldMapOp::kFolds;
  // Whether these touch inputs that no stage before them has brought into the cache.
  static constexpr bool kSecondReadsMore =
      FoldMapOp::Second::kFirstInput != FoldMapOp::First::kFirstInput;
  static constexpr bool kMapReadsMore =
      kLag == 1 && FoldMapOp::Map::kInputs > FoldMapOp::First::Term::kInputs;
  static constexpr std::int64_t kStep = FirstFold::kStep;
  static constexpr std::int64_t kChain = FirstFold::kChain;

  struct Results {
    V newest;  ///< Of the first stage, for the row that has just had it.
    V first;   ///< These two are for the row that has just had the second stage.
    V second;
  };

  template <ActiveStages kActive>
  static HWY_NOINLINE void run_iterations(const Tile& tile, std::byte* scratch,
                                          std::int64_t iteration, std::int64_t count,
                                          Results& saved) {
    constexpr bool kFirst = kActive.first, kSecond = kActive.second, kMap = kActive.map;
    const std::int64_t n = tile.length;
    const std::int64_t body = n & -kStep;
    const bool is_beyond_cache = tile.prefetches;
    const Lines kept{scratch, 0, 0};
    const typename FoldMapOp::First::template Finish<R> finish_first(n);
    const typename FoldMapOp::Second::template Finish<R> finish_second(n);
    typename FirstFold::Chains first_chains;
    typename SecondFold::Chains second_chains;
    FirstFold first(tile, kFirst ? iteration : 0, nullptr);
    SecondFold second(tile, kSecond ? iteration - 1 : 0, scratch);
    Map map(FoldMapOp::kSavesTerms ? &kept : tile.in.data(), tile, kMap ? iteration - kLag : 0);
    Results results = saved;

    for (; count > 0; --count) {
      if constexpr (kFirst) first.start_row(results.newest);
      if constexpr (kSecond) second.start_row(results.newest);
      if constexpr (kMap)
        map.start_row(results.first, kLag == 2 ? results.second : results.newest, n);
      std::uint64_t chains = 0;
      for (std::int64_t i = 0;; ++chains) {
        for (const std::int64_t end = std::min(i + kChain, body); i < end; i += kStep) {
          // When the data is in the cache, a memory-bound loop is faster without the prefetches and
          // without a jump over them.
          if (FoldMapOp::kComputeBound || HWY_UNLIKELY(is_beyond_cache)) {
            if constexpr (kFirst) first.prefetch(i, is_beyond_cache);
            if constexpr (kSecond && kSecondReadsMore) second.prefetch(i, is_beyond_cache);
            if constexpr (kMap && kMapReadsMore) map.prefetch_inputs(i);
            if constexpr (kMap) map.prefetch(i);
          }
          // Loads come before stores, to avoid 4K aliasing: a load waits for an earlier store to
          // the same offset in another page.
          PackOf<V, 4> terms{};
          if constexpr (kFirst) first.add(i);
          if constexpr (kSecond) terms = second.add(i);
          if constexpr (kMap) map.write(i);
          if constexpr (kSecond) second.keep(i, terms);
        }
        if (i == body) break;
        if constexpr (kFirst) first.end_chain(first_chains, chains);
        if constexpr (kSecond) second.end_chain(second_chains, chains);
      }
      if constexpr (kSecond) results.first = results.newest;
      if constexpr (kFirst)
        results.newest = finish_first(first.end_row(body, n, first_chains, chains));
      if constexpr (kSecond) {
        results.second = finish_second(second.end_row(body, n, second_chains, chains));
      }
      if constexpr (kMap) map.end_row();
    }
    saved = results;
  }
};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
