// The loop that maps a tile, of rows or of columns.

#if defined(ASSAY_DENSE_MAP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_MAP_INL
#undef ASSAY_DENSE_MAP_INL
#else
#define ASSAY_DENSE_MAP_INL
#endif

#include <algorithm>
#include <array>

#include "dense/terms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// The part of an output line that is written in steps of four vectors. The elements before and
/// after it are the edges.
template <class T>
struct LineBody {
  static constexpr std::int64_t kL = kLanes<T>;

  static HWY_INLINE LineBody of(std::int64_t n) { return {0, n & -(4 * kL)}; }

  /// Starts on a cache line. An edge is nothing or at least a vector, so that its stores stay out
  /// of the lines that are streamed. For lines of 256 bytes or more.
  static HWY_INLINE LineBody aligned(const T* line, std::int64_t n) {
    std::int64_t begin = -reinterpret_cast<std::uintptr_t>(line) % kCacheLine / sizeof(T);
    if (begin > 0 && begin < kL) begin += kCacheLine / sizeof(T);
    const std::int64_t rest = (n - begin) & (4 * kL - 1);
    return {begin, n - rest - (rest > 0 && rest < kL ? 4 * kL : 0)};
  }

  /// Calls `visit(i)` for vectors that cover the edges of `n` elements. They may overlap.
  template <class Visit>
  HWY_INLINE void for_each_edge(std::int64_t n, const Visit& visit) const {
    for (std::int64_t i = begin > 0 ? 0 : end; i < n;) {
      visit(std::min(i, (i < begin ? begin : n) - kL));
      i = i < begin && i + kL >= begin ? end : i + kL;
    }
  }

  std::int64_t begin;
  std::int64_t end;
};

enum class Orientation : std::uint8_t { Rows, Columns };

/// Reads inputs of type In, and writes the terms as Out.
template <class Term, class In, class Out>
class MapLoops {
 public:
  using PerSlice = typename Reader<Term, In>::PerSlice;

  template <Orientation kOrientation>
  static void run(const Tile& tile, const SliceValues* stats, SliceValues* /*results*/) {
    run_with<kOrientation>(tile, Inputs::per_slice(stats));
  }

  template <Orientation kOrientation>
  static HWY_NOINLINE void run_with(const Tile& tile, const PerSlice stats) {
    constexpr bool kRows = kOrientation == Orientation::Rows;
    const std::int64_t n = tile.length;
    const std::int64_t ahead = tile.out.ahead;
    const bool streams = tile.streams && n * kSize >= kShortestStream;
    const bool prefetches = !streams && (Term::kComputeBound || tile.prefetches);
    std::int64_t line = 0;
    if constexpr (Term::kInputs == 0 && kL > 1) {
      if (!streams) line = fill_four_streams<kRows>(tile, stats);
    }
    for (Inputs in(tile.in.data(), line); line < tile.lines; ++line, in.next_line()) {
      const auto terms = terms_of<kRows>(in, stats, line);
      Out* out = output(tile, line);
      const LineBody<Out> body = streams ? LineBody<Out>::aligned(out, n) : LineBody<Out>::of(n);
      // Computed first, because the loops overwrite part of it if the map is in place.
      const V last = body.end < n ? terms.template at<1>(n - kL)[0] : hn::Zero(kD);
      for (std::int64_t i = body.begin; i < body.end; i += 4 * kL) {
        if (Term::kComputeBound || tile.prefetches) in.template prefetch<4>(i);
        if (prefetches) prefetch_ahead<4>(out + i, ahead);
        terms.template at<4>(i).store_to(out + i, streams);
      }
      body.for_each_edge(n, [&](std::int64_t i) HWY_ATTR {
        if (streams) prefetch_ahead<1>(out + i, tile.out.pitch);
        store(kD, i == n - kL ? last : terms.template at<1>(i)[0], out + i);
      });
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
    template <int kCount>
    HWY_INLINE auto at(std::int64_t i) const {
      if constexpr (kRows) {
        return in.template along<kCount>(i, given);
      } else {
        return in.template across<kCount>(i, stats);
      }
    }

    Inputs in;
    PerSlice stats;
    Given given;
  };

  template <bool kRows>
  static HWY_INLINE Line<kRows> terms_of(const Inputs& in, const PerSlice& stats,
                                         std::int64_t line) {
    return {in, stats, kRows ? Inputs::given_for_row(stats, line) : Given{}};
  }

  static HWY_INLINE Out* output(const Tile& tile, std::int64_t line) {
    return reinterpret_cast<Out*>(tile.out.data + line * tile.out.pitch);
  }

  /// For a term without inputs. Writes a line from each quarter of the tile at a time, because one
  /// stream alone keeps too few cache lines under way. Returns the number of lines written.
  template <bool kRows>
  static HWY_INLINE std::int64_t fill_four_streams(const Tile& whole, const PerSlice& stats) {
    const Tile tile = whole;
    const std::int64_t n = tile.length;
    const std::int64_t quarter = tile.lines / 4;
    const Inputs none(nullptr, 0);
    for (std::int64_t line = 0; line < quarter; ++line) {
      const auto stream = [&](int k)
                              HWY_ATTR { return terms_of<kRows>(none, stats, line + k * quarter); };
      const std::array terms{stream(0), stream(1), stream(2), stream(3)};
      const auto write = [&]<int kCount>(std::int64_t i) HWY_ATTR __attribute__((always_inline)) {
        // All four come before the first store, so that equal ones are loaded and rounded once.
        const std::array values{terms[0].template at<kCount>(i), terms[1].template at<kCount>(i),
                                terms[2].template at<kCount>(i), terms[3].template at<kCount>(i)};
        HWY_UNROLL(4)
        for (int k = 0; k < 4; ++k) {
          Out* const to = output(tile, line + k * quarter) + i;
          if (tile.prefetches) prefetch_ahead<kCount>(to, tile.out.ahead);
          values[k].store_to(to);
        }
      };
      std::int64_t i = 0;
      for (; i + 4 * kL <= n; i += 4 * kL) write.template operator()<4>(i);
      for (; i < n; i += kL) write.template operator()<1>(std::min(i, n - kL));
    }
    return 4 * quarter;
  }
};

template <class Term, class In, class Out = In>
inline constexpr Pass kMap{.rows = MapLoops<Term, In, Out>::template run<Orientation::Rows>,
                           .columns = MapLoops<Term, In, Out>::template run<Orientation::Columns>,
                           .inputs = Term::kInputs};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
