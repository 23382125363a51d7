// softmax, log_softmax and cgf_softmax, forward and backward.

#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "dense/softmax.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include <array>
#include <cmath>
#include <limits>

#include "assay/cpu.hpp"
#include "dense/exp-inl.hpp"
#include "dense/passes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

template <class V>
using ExpOf = Exp<hn::TFromV<V>>;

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
struct ExpBelowMax : Takes<1, 1> {
  template <class V>
  static HWY_INLINE V of(V x, V max) {
    return ExpOf<V>::scaled(hn::Sub(x, max));
  }
};

struct Scaled : Takes<1, 1> {
  template <class V>
  static HWY_INLINE V of(V x, V factor) {
    return hn::Mul(x, factor);
  }
};

struct Probability : Takes<1, 2> {
  template <class V>
  static HWY_INLINE V of(V x, V max, V factor) {
    return hn::Mul(ExpBelowMax::of(x, max), factor);
  }
};

/// Two subtractions, since the sum of a large `centre` and a small `shift` would lose the shift.
struct Shifted : Takes<1, 2> {
  template <class V>
  static HWY_INLINE V of(V x, V centre, V shift) {
    return hn::Sub(hn::Sub(x, centre), shift);
  }
};

struct ExpOfShifted : Takes<1, 2> {
  template <class V>
  static HWY_INLINE V of(V x, V centre, V shift) {
    return ExpOf<V>::of(Shifted::of(x, centre, shift));
  }
};

struct SquaredDeviation : Takes<1, 1> {
  template <class V>
  static HWY_INLINE V of(V x, V mean) {
    const V deviation = hn::Sub(x, mean);
    return hn::Mul(deviation, deviation);
  }
};

template <class T>
constexpr const Pass& kMax = kFold<SimpleFold<Larger>, Element, T>;

template <class T, bool kKeeps = false>
constexpr const Pass& kSumOfExp = kFold<Sum, ExpBelowMax, T, kKeeps>;

/// Finds the maximum and the sum of exponentials in one trip through memory: each tile sums against
/// its own maximum, and sums are rescaled as they merge.
template <class T>
struct Online {
  template <Pass::Kernel Pass::* kKernel>
  static void run(const Tile& tile, const Stat* /*given*/, Stat* results) {
    // The slower sweep has the time to fetch the next tile.
    Tile without_prefetch = tile;
    without_prefetch.in[0].ahead = 0;
    (kMax<T>.*kKernel)(without_prefetch, nullptr, results);
    (kSumOfExp<T>.*kKernel)(tile, results, results + 1);
  }

  static void merge(Stat* earlier, const Stat* later, std::int64_t slices) {
    const auto unscale = hn::Set(Tag<T>(), 1 / Exp<Real<T>>::kScale);
    for (std::int64_t i = 0; i < slices; i += kLanes<T>) {
      const auto max = hn::Max(get<T>(earlier[0], i), get<T>(later[0], i));
      const auto first = Probability::of(get<T>(earlier[0], i), max, unscale);
      const auto second = Probability::of(get<T>(later[0], i), max, unscale);
      put<T>(earlier[0], i, max);
      put<T>(earlier[1], i,
             hn::MulAdd(get<T>(earlier[1], i), first, hn::Mul(get<T>(later[1], i), second)));
    }
  }

  static constexpr Pass kPass{.rows = run<&Pass::rows>,
                              .columns = run<&Pass::columns>,
                              .merge = merge,
                              .results = 2,
                              .reads_twice = true};
};

// The forward programs take the operands out, self.

template <class T>
void plain(Group& group) {
  std::array<Stat, 2> stats;
  auto& [max, sum] = stats;
  if (group.is_cached()) {
    group.fold(kMax<T>, {1}, nullptr, &max);
    group.fold_and_keep(kSumOfExp<T, true>, {1}, &max, &sum);
  } else {
    group.fold(Online<T>::kPass, {1}, nullptr, stats.data());
  }
  for (std::int64_t i = 0; i < group.slices(); i += kLanes<T>) {
    put<T>(sum, i, hn::Div(hn::Set(Tag<T>(), 1), get<T>(sum, i)));
  }
  if (group.is_cached()) {
    group.map(kMap<Scaled, Real<T>, T>, {Group::kKept}, &sum);
  } else {
    group.map(kMap<Probability, T>, {1}, stats.data());
  }
}

template <class R>
void take_logarithm(const Group& group, Stat& sums) {
  const Tag<R> d;
  for (std::int64_t i = 0; i < group.slices(); i += kLanes<R>) {
    const auto sum = hn::Mul(get<R>(sums, i), hn::Set(d, 1 / Exp<R>::kScale));
    // Log takes positive numbers only. The sum is 0 if the whole slice is -inf.
    put<R>(sums, i, hn::IfThenElse(hn::Gt(sum, hn::Zero(d)), hn::Log(d, sum), hn::NaN(d)));
  }
}

template <class T>
void logarithmic(Group& group) {
  std::array<Stat, 2> stats;
  auto& [max, sum] = stats;
  if (group.is_cached()) {
    group.fold(kMax<T>, {1}, nullptr, &max);
    group.fold(kSumOfExp<T>, {1}, &max, &sum);
  } else {
    group.fold(Online<T>::kPass, {1}, nullptr, stats.data());
  }
  take_logarithm<Real<T>>(group, sum);
  group.map(kMap<Shifted, T>, {1}, stats.data());
}

template <class T>
void cgf(Group& group) {
  std::array<Stat, 2> stats;
  auto& [mean, shift] = stats;
  group.fold(kSum<T>, {1}, nullptr, &mean);
  divide_by_length<T>(group, mean);
  group.fold(kFold<Sum, SquaredDeviation, T>, {1}, &mean, &shift);
  divide_by_length<T>(group, shift);
  const Tag<T> d;
  const auto log_length = hn::Set(d, std::log(static_cast<double>(group.slice_length())));
  for (std::int64_t i = 0; i < group.slices(); i += kLanes<T>) {
    put<T>(shift, i, hn::MulAdd(get<T>(shift, i), hn::Set(d, 0.5), log_length));
  }
  group.map(kMap<ExpOfShifted, T>, {1}, stats.data());
}

struct GradTimesOutput : Takes<2, 0> {
  template <class V>
  static HWY_INLINE V of(V g, V y) {
    return hn::Mul(g, y);
  }
};

struct PlainGradient : Takes<2, 1> {
  template <class V>
  static HWY_INLINE V of(V g, V y, V dot) {
    return hn::Mul(y, hn::Sub(g, dot));
  }
};

struct LogGradient : Takes<2, 1> {
  template <class V>
  static HWY_INLINE V of(V g, V y, V total) {
    return hn::NegMulAdd(ExpOf<V>::of(y), total, g);
  }
};

struct CgfGradient : Takes<3, 2> {
  template <class V>
  static HWY_INLINE V of(V g, V y, V x, V mean, V mean_dot) {
    const V weight = hn::Add(hn::Sub(x, mean), hn::Set(hn::DFromV<V>(), 1));
    return hn::NegMulAdd(mean_dot, weight, hn::Mul(g, y));
  }
};

// The backward programs take the operands grad_input, grad, output, self.

template <class T>
void plain_backward(Group& group) {
  Stat dot;
  group.fold(kFold<Sum, GradTimesOutput, T>, {1, 2}, nullptr, &dot);
  group.map(kMap<PlainGradient, T>, {1, 2}, &dot);
}

template <class T>
void logarithmic_backward(Group& group) {
  Stat total;
  group.fold(kSum<T>, {1}, nullptr, &total);
  group.map(kMap<LogGradient, T>, {1, 2}, &total);
}

template <class T>
void cgf_backward(Group& group) {
  std::array<Stat, 2> stats;
  auto& [mean, dot] = stats;
  group.fold(kSum<T>, {3}, nullptr, &mean);
  divide_by_length<T>(group, mean);
  group.fold(kFold<Sum, GradTimesOutput, T>, {1, 2}, nullptr, &dot);
  divide_by_length<T>(group, dot);
  group.map(kMap<CgfGradient, T>, {1, 2, 3}, stats.data());
}

}  // namespace

void softmax(const Softmax& op) {
  const TensorView out = op.out;
  const Problem problem{
      .operands = {&out, &op.self}, .dims = dim_mask({op.dim}, out.rank()), .sweeps = 4};
  const Plan plan(problem, kBackend);
  plan.run(visit_float(plan.loop_dtype(), [&]<class T>(T) -> Plan::Program {
    if (op.kind == SoftmaxKind::Plain) return plain<T>;
    return op.kind == SoftmaxKind::Log ? logarithmic<T> : cgf<T>;
  }));
}

void softmax_backward(const SoftmaxBackward& op) {
  const TensorView out = op.grad_input;
  const TensorView* self = op.kind == SoftmaxKind::Cgf ? &*op.self : nullptr;
  const Problem problem{.operands = {&out, &op.grad, &op.output, self},
                        .dims = dim_mask({op.dim}, out.rank()),
                        .sweeps = 3};
  const Plan plan(problem, kBackend);
  plan.run(visit_float(plan.loop_dtype(), [&]<class T>(T) -> Plan::Program {
    if (op.kind == SoftmaxKind::Plain) return plain_backward<T>;
    return op.kind == SoftmaxKind::Log ? logarithmic_backward<T> : cgf_backward<T>;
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
