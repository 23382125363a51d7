// softmax, log_softmax and cgf_softmax, forward and backward.

#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "dense/softmax.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include <array>
#include <cmath>
#include <limits>

#include "assay/ops/softmax.hpp"
#include "dense/exp-inl.hpp"
#include "dense/fold_map_op-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

template <class P>
using ExpOf = Exp<typename P::Lane>;

/// May drop NaN, which the sum of exponentials finds anyway. It starts from a finite number, so
/// that a run of -inf adds 0 to that sum, and not exp(-inf + inf).
struct Larger {
  template <class D>
  static HWY_INLINE hn::Vec<D> neutral(D d) {
    return hn::Set(d, std::numeric_limits<hn::TFromD<D>>::lowest());
  }
  template <class V>
  static HWY_INLINE V apply(V best, V x) {
    return hn::Max(best, x);
  }
};

/// Like every exponential and sum of them below, this is scaled by Exp::kScale.
struct ExpBelowMax
    : TermBase<TermTraits{.inputs = 1, .per_slice_values = 1, .is_compute_bound = true}> {
  template <class P>
  static HWY_INLINE P of(const P& x, const P& max) {
    return ExpOf<P>::scaled(x - max);
  }
};

struct Scaled : TermBase<TermTraits{.inputs = 1, .per_slice_values = 1}> {
  template <class V>
  static HWY_INLINE V of(V x, V factor) {
    return hn::Mul(x, factor);
  }
};

struct Probability
    : TermBase<TermTraits{.inputs = 1, .per_slice_values = 2, .is_compute_bound = true}> {
  template <class P>
  static HWY_INLINE P of(const P& x, const P& max, const P& factor) {
    return ExpBelowMax::of(x, max) * factor;
  }
};

/// Two subtractions, since the sum of a large `centre` and a small `shift` would lose the shift.
struct Shifted : TermBase<TermTraits{.inputs = 1, .per_slice_values = 2}> {
  template <class V>
  static HWY_INLINE V of(V x, V centre, V shift) {
    return hn::Sub(hn::Sub(x, centre), shift);
  }
};

struct ExpOfShifted
    : TermBase<TermTraits{.inputs = 1, .per_slice_values = 2, .is_compute_bound = true}> {
  template <class P>
  static HWY_INLINE P of(const P& x, const P& centre, const P& shift) {
    return ExpOf<P>::of(x - centre - shift);
  }
};

struct SquaredDeviation : TermBase<TermTraits{.inputs = 1, .per_slice_values = 1}> {
  template <class V>
  static HWY_INLINE V of(V x, V mean) {
    const V deviation = hn::Sub(x, mean);
    return hn::Mul(deviation, deviation);
  }
};

template <class R>
struct Reciprocal {
  explicit Reciprocal(std::int64_t /*length*/) {}
  HWY_INLINE Vector<R> operator()(Vector<R> sum) const {
    return hn::Div(hn::Set(Tag<R>(), 1), sum);
  }
};

template <class R>
struct Logarithm {
  explicit Logarithm(std::int64_t /*length*/) {}
  HWY_INLINE Vector<R> operator()(Vector<R> scaled_sum) const {
    const Tag<R> d;
    const auto sum = hn::Mul(scaled_sum, hn::Set(d, 1 / Exp<R>::kScale));
    // Log takes positive numbers only. The sum is 0 if the whole slice is -inf.
    return hn::IfThenElse(hn::Gt(sum, hn::Zero(d)), hn::Log(d, sum), hn::NaN(d));
  }
};

/// variance / 2 + log n.
template <class R>
struct CgfShift {
  explicit CgfShift(std::int64_t length) : per_element(length), log_length(std::log(length)) {}
  HWY_INLINE Vector<R> operator()(Vector<R> squares) const {
    return hn::MulAdd(per_element(squares), hn::Set(Tag<R>(), 0.5), hn::Set(Tag<R>(), log_length));
  }

  PerElement<R> per_element;
  R log_length;
};

using MaxStage = FoldStage<SimpleFold<Larger>, Element>;

// These take the input self.
using Plain = FoldMapOp<Scaled, MaxStage, FoldStage<Sum, ExpBelowMax, Reciprocal>, SaveTerms::Yes>;
using Log = FoldMapOp<Shifted, MaxStage, FoldStage<Sum, ExpBelowMax, Logarithm>>;
using Cgf = FoldMapOp<ExpOfShifted, MeanStage, FoldStage<Sum, SquaredDeviation, CgfShift>>;

/// Folds the elements of a tile that is swept twice. It does not prefetch, because the second sweep
/// is slower and has the time to fetch the next tile.
template <class Fold, class T, Pass::Kernel Pass::* kKernel>
HWY_INLINE void first_sweep(Tile tile, SliceValues* results) {
  tile.prefetches = false;
  (kFold<Fold, Element, T>.*kKernel)(tile, nullptr, results);
}

/// Finds the maximum and the sum of exponentials in one trip through memory: each tile sums against
/// its own maximum, and sums are rescaled as they merge.
template <class T>
struct MaxAndSum {
  template <Pass::Kernel Pass::* kKernel>
  static void run(const Tile& tile, const SliceValues* /*given*/, SliceValues* results) {
    first_sweep<MaxStage::Fold, T, kKernel>(tile, results);
    (kFold<Sum, ExpBelowMax, T>.*kKernel)(tile, results, results + 1);
  }

  static void merge(SliceValues* earlier, const SliceValues* later, std::int64_t slices) {
    using Both = PackOf<Vector<T>, 2>;
    for (std::int64_t i = 0; i < slices; i += kLanes<T>) {
      const Both maxima{get<T>(earlier[0], i), get<T>(later[0], i)};
      const auto max = hn::Max(maxima[0], maxima[1]);
      const Both sums =
          Both{get<T>(earlier[1], i), get<T>(later[1], i)} *
          Probability::of(maxima, Both::all(max), Both::all(1 / Exp<Real<T>>::kScale));
      put<T>(earlier[0], i, max);
      put<T>(earlier[1], i, hn::Add(sums[0], sums[1]));
    }
  }

  static constexpr Pass kPass{.rows = run<&Pass::rows>,
                              .columns = run<&Pass::columns>,
                              .merge = merge,
                              .inputs = 1,
                              .results = 2,
                              .reads_twice = true};
};

/// Finds the mean, the sum of squared deviations and the count in one trip through memory: each
/// tile takes deviations from its own mean, and merging adds what the two means differ by.
template <class T>
struct Moments {
  template <Pass::Kernel Pass::* kKernel>
  static void run(const Tile& tile, const SliceValues* /*given*/, SliceValues* results) {
    constexpr bool kRows = kKernel == &Pass::rows;
    const auto count = hn::Set(Tag<T>(), static_cast<Real<T>>(kRows ? tile.length : tile.lines));
    const std::int64_t slices = kRows ? tile.lines : tile.length;
    // Zeros follow the last slice, so that whole vectors hold no stray values.
    store(Tag<T>(), hn::Zero(Tag<T>()), results[0].values<Real<T>>() + slices);
    first_sweep<Sum, T, kKernel>(tile, results);
    for (std::int64_t i = 0; i < slices; i += kLanes<T>) {
      put<T>(results[0], i, hn::Div(get<T>(results[0], i), count));
    }
    put<T>(results[2], 0, count);
    (kFold<Sum, SquaredDeviation, T>.*kKernel)(tile, results, results + 1);
  }

  static void merge(SliceValues* earlier, const SliceValues* later, std::int64_t slices) {
    // All slices of a group have the same counts.
    const Real<T> before = earlier[2].values<Real<T>>()[0], after = later[2].values<Real<T>>()[0];
    const auto share = hn::Set(Tag<T>(), after / (before + after));
    const auto weight = hn::Mul(share, hn::Set(Tag<T>(), before));
    for (std::int64_t i = 0; i < slices; i += kLanes<T>) {
      const auto gap = hn::Sub(get<T>(later[0], i), get<T>(earlier[0], i));
      const auto squares = hn::Add(get<T>(earlier[1], i), get<T>(later[1], i));
      put<T>(earlier[0], i, hn::MulAdd(gap, share, get<T>(earlier[0], i)));
      put<T>(earlier[1], i, hn::MulAdd(hn::Mul(gap, gap), weight, squares));
    }
    earlier[2].values<Real<T>>()[0] = before + after;
  }

  static constexpr Pass kPass{.rows = run<&Pass::rows>,
                              .columns = run<&Pass::columns>,
                              .merge = merge,
                              .inputs = 1,
                              .results = 3,
                              .reads_twice = true};
};

/// For slices that outgrow the cache, more arithmetic costs less than more trips through memory.
template <class T, template <class> class Fold, template <class> class Finish, class Map>
void run_online(Group& group) {
  std::array<SliceValues, kMaxResults> stats;
  group.fold(Fold<T>::kPass, 1, nullptr, stats.data());
  finish<Finish, Real<T>>(group, stats[1]);
  group.map(kMap<Map, T>, 1, stats.data());
}

struct GradTimesOutput : TermBase<TermTraits{.inputs = 2}> {
  template <class V>
  static HWY_INLINE V of(V g, V y) {
    return hn::Mul(g, y);
  }
};

struct PlainGradient : TermBase<TermTraits{.inputs = 2, .per_slice_values = 1}> {
  template <class V>
  static HWY_INLINE V of(V g, V y, V dot) {
    return hn::Mul(y, hn::Sub(g, dot));
  }
};

struct LogGradient
    : TermBase<TermTraits{.inputs = 2, .per_slice_values = 1, .is_compute_bound = true}> {
  template <class P>
  static HWY_INLINE P of(const P& g, const P& y, const P& total) {
    return g.minus_product(ExpOf<P>::of(y), total);
  }
};

struct CgfGradient : TermBase<TermTraits{.inputs = 3, .per_slice_values = 2}> {
  template <class V>
  static HWY_INLINE V of(V g, V y, V x, V mean, V mean_dot) {
    const V weight = hn::Add(hn::Sub(x, mean), hn::Set(hn::DFromV<V>(), 1));
    return hn::NegMulAdd(mean_dot, weight, hn::Mul(g, y));
  }
};

// These take the inputs grad, output, self.
constexpr int kSelfInput = 2;
using PlainBackward = FoldMapOp<PlainGradient, FoldStage<Sum, GradTimesOutput>>;
using LogBackward = FoldMapOp<LogGradient, SumStage>;
using CgfBackward = FoldMapOp<CgfGradient, FoldStage<Sum, Element, PerElement, kSelfInput>,
                              FoldStage<Sum, GradTimesOutput, PerElement>>;

}  // namespace

void softmax(const Softmax& op) {
  const TensorView out = op.out;
  const Problem problem{.operands = {&out, &op.self},
                        .dims = dim_mask({op.dim}, out.rank()),
                        .sweeps = 4,
                        .rereads_tiles = true};
  const Schedule schedule(problem, kTargetInfo);
  schedule.run(visit_loop_float(schedule.loop_dtype(), [&]<class T>(T) -> Program {
    if (op.kind == SoftmaxKind::Cgf) {
      return schedule.is_cached() ? Cgf::program<T>()
                                  : Program{run_online<T, Moments, CgfShift, ExpOfShifted>};
    }
    const bool log = op.kind == SoftmaxKind::Log;
    if (schedule.is_cached()) return log ? Log::program<T>() : Plain::program<T>();
    return {log ? run_online<T, MaxAndSum, Logarithm, Shifted>
                : run_online<T, MaxAndSum, Reciprocal, Probability>};
  }));
}

void softmax_backward(const SoftmaxBackward& op) {
  const TensorView out = op.grad_input;
  const TensorView* self = op.kind == SoftmaxKind::Cgf ? &*op.self : nullptr;
  const Problem problem{.operands = {&out, &op.grad, &op.output, self},
                        .dims = dim_mask({op.dim}, out.rank()),
                        .sweeps = 3};
  const Schedule schedule(problem, kTargetInfo);
  schedule.run(visit_loop_float(schedule.loop_dtype(), [&]<class T>(T) -> Program {
    if (op.kind == SoftmaxKind::Plain) return PlainBackward::program<T>();
    return op.kind == SoftmaxKind::Log ? LogBackward::program<T>() : CgfBackward::program<T>();
  }));
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::cpu {

void run(const Softmax& op) {
  validate(op);
  if (op.out.numel() > 0) ASSAY_DISPATCH(softmax)(op);
}

void run(const SoftmaxBackward& op) {
  validate(op);
  if (op.grad_input.numel() > 0) ASSAY_DISPATCH(softmax_backward)(op);
}

}  // namespace assay::cpu
#endif
