// The loop that maps a tile, of rows or of columns.

#if defined(ASSAY_DENSE_MAP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_MAP_INL
#undef ASSAY_DENSE_MAP_INL
#else
#define ASSAY_DENSE_MAP_INL
#endif

#include <algorithm>
#include <cstring>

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
  template <Orientation kOrientation>
  static void run(const Tile& tile, const SliceValues* stats, SliceValues* /*results*/) {
    constexpr bool kRows = kOrientation == Orientation::Rows;
    const std::int64_t n = tile.length;
    const std::int64_t ahead = tile.out.ahead;
    const bool streams = tile.streams && n * kSize >= kShortestStream;
    const bool prefetches = !streams && (Term::kComputeBound || tile.prefetches);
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
    const SliceValues* stats;
    Given given;
  };
};

template <class Term, class In, class Out = In>
inline constexpr Pass kMap{.rows = MapLoops<Term, In, Out>::template run<Orientation::Rows>,
                           .columns = MapLoops<Term, In, Out>::template run<Orientation::Columns>,
                           .inputs = Term::kInputs};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
