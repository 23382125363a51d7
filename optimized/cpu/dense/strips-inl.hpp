// Runs a FoldMapOp over a tile of short columns, a strip of four vectors at a time. The results of
// the folds stay in registers, and reads, arithmetic and writes are never far apart.

#if defined(ASSAY_DENSE_STRIPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_STRIPS_INL
#undef ASSAY_DENSE_STRIPS_INL
#else
#define ASSAY_DENSE_STRIPS_INL
#endif

#include <algorithm>
#include <array>

#include "dense/terms-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

/// For ops of two stages on one input.
template <class FoldMapOp, class T>
class ShortColumnLoop {
 public:
  static constexpr std::int64_t kWidth = 4 * kLanes<T>;

  /// A Pass::Kernel, for tiles of whole slices that are at least kWidth wide.
  static void run(const Tile& tile, const SliceValues* /*given*/, SliceValues* /*results*/) {
    const std::int64_t n = tile.length;
    const std::int64_t lines = tile.lines;
    const Lines in = tile.in[0];
    const Lines out = tile.out;
    const bool streams =
        tile.streams && (reinterpret_cast<std::uintptr_t>(out.data) | out.pitch) % kCacheLine == 0;
    const typename First::template Finish<R> finish_first(lines);
    const typename Second::template Finish<R> finish_second(lines);
    std::array<P, kMostShortLines> kept;
    for (std::int64_t next = 0; next < n; next += kWidth) {
      const std::int64_t i = std::min(next, n - kWidth);
      const auto input = [&](std::int64_t line) {
        return reinterpret_cast<const T*>(in.data + line * in.pitch) + i;
      };
      const auto output = [&](std::int64_t line) {
        return reinterpret_cast<T*>(out.data + line * out.pitch) + i;
      };

      P first = P::all(First::Fold::neutral(P::kD));
      for (std::int64_t line = 0; line < lines; ++line) {
        add<First>(first, evaluate<typename First::Term, P>(P::load_from(input(line))));
      }
      finish(finish_first, first);

      P second = P::all(Second::Fold::neutral(P::kD));
      for (std::int64_t line = 0; line < lines; ++line) {
        prefetch_ahead<4>(input(line), in.ahead);
        if (!streams) prefetch_ahead<4>(output(line), out.ahead);
        const P x = P::load_from(input(line));
        const P terms = evaluate<typename Second::Term, P>(x, first);
        kept[line] = FoldMapOp::kSavesTerms ? terms : x;
        add<Second>(second, terms);
      }
      finish(finish_second, second);

      for (std::int64_t line = 0; line < lines; ++line) {
        map(kept[line], first, second).store_to(output(line), streams && i == next);
      }
    }
  }

  static constexpr Pass kPass{.columns = run, .inputs = 1, .is_whole_op = true};

 private:
  using R = Real<T>;
  using P = PackOf<Vector<T>, 4>;
  using First = typename FoldMapOp::First;
  using Second = typename FoldMapOp::Second;
  using Map = typename FoldMapOp::Map;

  template <class Stage>
  static HWY_INLINE void add(P& states, const P& terms) {
    HWY_UNROLL(4)
    for (int k = 0; k < 4; ++k) states.vectors[k] = Stage::Fold::apply(states[k], terms[k]);
  }

  template <class Finish>
  static HWY_INLINE void finish(const Finish& function, P& states) {
    HWY_UNROLL(4)
    for (int k = 0; k < 4; ++k) states.vectors[k] = function(states[k]);
  }

  static HWY_INLINE P map(const P& kept, [[maybe_unused]] const P& first, const P& second) {
    if constexpr (Map::kPerSliceValues == 2) {
      return evaluate<Map, P>(kept, first, second);
    } else {
      return evaluate<Map, P>(kept, second);
    }
  }
};

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
