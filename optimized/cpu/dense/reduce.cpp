// sum, mean, amax, amin and broadcasted_reduce, forward and backward.

#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "dense/reduce.cpp"
#include <hwy/foreach_target.h>

#include <array>
#include <limits>

#include "assay/elements.hpp"
#include "assay/ops/broadcasted_reduce.hpp"
#include "assay/ops/reduce.hpp"
#include "dense/fold_map_op-inl.hpp"
#include "dense/product-inl.hpp"
#include "dense/short_rows-inl.hpp"
#include "dense/whole_rows-inl.hpp"
#include "dense/wide_columns-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

template <class V>
HWY_INLINE auto any_nan(V x) {
  return hn::IsNaN(x);
}

/// One comparison serves two vectors.
template <class V, class... More>
HWY_INLINE auto any_nan(V a, V b, More... more) {
  if constexpr (sizeof...(More) == 0) {
    return hn::IsEitherNaN(a, b);
  } else {
    return hn::Or(hn::IsEitherNaN(a, b), any_nan(more...));
  }
}

/// Max or Min, which give NaN if any operand is NaN.
template <Reduction kReduction>
struct Extremum {
  static constexpr bool kMax = kReduction == Reduction::Max;
  static constexpr bool kTakesMany = true;

  template <class D>
  static HWY_INLINE hn::Vec<D> neutral(D d) {
    using Limits = std::numeric_limits<hn::TFromD<D>>;
    if constexpr (Limits::has_infinity) {
      return hn::Set(d, kMax ? -Limits::infinity() : Limits::infinity());
    } else {
      return hn::Set(d, kMax ? Limits::min() : Limits::max());
    }
  }

  template <class V, class... More>
  static HWY_INLINE V apply(V best, V x, More... more) {
    V extreme = x;
    ((extreme = kMax ? hn::Max(more, extreme) : hn::Min(more, extreme)), ...);
    const V result = kMax ? hn::Max(extreme, best) : hn::Min(extreme, best);
    if constexpr (std::is_integral_v<hn::TFromV<V>>) {
      return result;
    } else {
      // A lane of all ones is NaN.
      const auto nan = kNaNGivesSecondOperand ? any_nan(x, more...) : any_nan(best, x, more...);
      const hn::DFromV<V> d;
      if constexpr (HWY_TARGET == HWY_AVX3) return hn::IfThenElse(nan, hn::NaN(d), result);
      return hn::Or(result, hn::VecFromMask(d, nan));
    }
  }
};

struct Times {
  template <class D>
  static HWY_INLINE hn::Vec<D> neutral(D d) {
    return hn::Set(d, 1);
  }
  template <class V>
  static HWY_INLINE V apply(V a, V b) {
    return hn::Mul(a, b);
  }
};

using IntegerProduct = FoldMapOp<Fill, FoldStage<SimpleFold<Times>, Element>>;

struct IsTie : TermBase<TermTraits{.inputs = 1, .per_slice_values = 1}> {
  template <class V>
  static HWY_INLINE V of(V x, V extremum) {
    return hn::IfThenElseZero(hn::Eq(x, extremum), hn::Set(hn::DFromV<V>(), 1));
  }
};

/// Multiplies and does not select, as in PyTorch: a gradient that is not finite gives NaN at the
/// elements that are not the extremum.
struct ShareOfTie : TermBase<TermTraits{.inputs = 1, .per_slice_values = 2}> {
  template <class V>
  static HWY_INLINE V of(V x, V extremum, V share) {
    return hn::Mul(share, IsTie::of(x, extremum));
  }
};

template <Reduction kReduction>
using StageFor =
    std::conditional_t<is_extremum(kReduction),
                       FoldStage<SimpleFold<Extremum<kReduction>>, Element>,
                       std::conditional_t<kReduction == Reduction::Mean, MeanStage, SumStage>>;

/// Writes the gradient of operand 1, given each slice's extremum and that extremum's gradient.
template <class T>
void share_among_ties(Group& group, std::array<SliceValues, 2>& stats) {
  SliceValues& share = stats[1];
  SliceValues ties;
  group.fold(kFold<Sum, IsTie, T>, 1, stats.data(), &ties);
  for (std::int64_t i = 0; i < group.slices(); i += kLanes<T>) {
    put<T>(share, i, hn::Div(get<T>(share, i), get<T>(ties, i)));
  }
  group.map(kMap<ShareOfTie, T>, 1, stats.data());
}

/// Integers and the one-lane target do without these loops, which saves build time.
template <class T>
constexpr bool kTakesWholeSlices = !std::is_integral_v<T> && kLanes<T> > 1;

template <class T, Reduction kReduction>
constexpr Program with_wide_columns(Program program) {
  if constexpr (kTakesWholeSlices<T>) {
    program.on_wide_columns = &WideColumnLoops<StageFor<kReduction>, T>::kFolding;
  }
  return program;
}

// The programs. Each comment lists the operands.

/// self, out.
template <class T, Reduction kReduction>
struct Forward {
  static void run(Group& group) {
    SliceValues result;
    using Stage = StageFor<kReduction>;
    if (!group.has_short_rows()) {
      Stage::template run<T>(group, 0, nullptr, result);
    } else if constexpr (!std::is_integral_v<T>) {
      static constexpr Pass kPass{.rows = fold_short_rows<typename Stage::Fold, T>,
                                  .merge = kFold<typename Stage::Fold, Element, T>.merge,
                                  .inputs = 1,
                                  .results = 1};
      group.fold(kPass, 0, nullptr, &result);
      finish<Stage::template Finish, Real<T>>(group, result);
    }
    group.write(result, 1);
  }

  static constexpr Program kProgram = [] {
    Program program{run};
    if constexpr (kTakesWholeSlices<T>) program.on_rows = LongRowLoop<StageFor<kReduction>, T>::run;
    return with_wide_columns<T, kReduction>(program);
  }();
};

/// grad_input, self, grad, result.
template <class T, Reduction kReduction>
struct Backward {
  static void run(Group& group) {
    std::array<SliceValues, 2> stats;
    auto& [extremum, grad] = stats;
    group.read(2, grad);
    if constexpr (is_extremum(kReduction)) {
      group.read(3, extremum);
      share_among_ties<T>(group, stats);
    } else {
      if constexpr (kReduction == Reduction::Mean) finish<PerElement, Real<T>>(group, grad);
      group.map(kMap<Fill, T>, 1, &grad);
    }
  }

  static constexpr Program kProgram = [] {
    Program program{run};
    if constexpr (kTakesWholeSlices<T> && !is_extremum(kReduction)) {
      program.on_rows = spread_rows<StageFor<kReduction>, T>;
      program.on_wide_columns = &WideColumnLoops<StageFor<kReduction>, T>::kSpreading;
    }
    return program;
  }();
};

/// out, self.
template <class T, Reduction kReduction>
struct Broadcast {
  static constexpr Program kProgram = with_wide_columns<T, kReduction>(
      FoldMapOp<Fill, StageFor<kReduction>>::template program<T>());
};

/// grad_input, self, grad.
template <class T, Reduction kReduction>
void broadcast_extremum_backward(Group& group) {
  std::array<SliceValues, 2> stats;
  auto& [extremum, total] = stats;
  SumStage::run<T>(group, 2, nullptr, total);
  StageFor<kReduction>::template run<T>(group, 1, nullptr, extremum);
  share_among_ties<T>(group, stats);
}

/// For any reduction but Prod.
template <template <class, Reduction> class Family, class T>
Program program_for(Reduction reduction) {
  if (reduction == Reduction::Max) return Family<T, Reduction::Max>::kProgram;
  if (reduction == Reduction::Min) return Family<T, Reduction::Min>::kProgram;
  if constexpr (!std::is_integral_v<T>) {
    if (reduction == Reduction::Mean) return Family<T, Reduction::Mean>::kProgram;
  }
  return Family<T, Reduction::Sum>::kProgram;
}

template <template <class, Reduction> class Family>
Program float_program_for(DType dtype, Reduction reduction) {
  return visit_loop_float(dtype, [&]<class T>(T) { return program_for<Family, T>(reduction); });
}

}  // namespace

void reduce(const Reduce& op) {
  const TensorView out = op.out;
  const bool integral = !is_float(op.self.dtype);
  const Problem problem{.operands = {&op.self, &out},
                        .per_slice = 0b10,
                        .dims = dim_mask(op.dim, op.self.rank()),
                        .widens = integral,
                        .takes_short_rows = !integral};
  const Schedule schedule(problem, kTargetInfo);
  schedule.run(integral ? program_for<Forward, std::int64_t>(op.reduction)
                        : float_program_for<Forward>(schedule.loop_dtype(), op.reduction));
}

void reduce_backward(const ReduceBackward& op) {
  const TensorView out = op.grad_input;
  const bool extremum = is_extremum(op.reduction);
  const Problem problem{.operands = {&out, extremum ? &*op.self : nullptr, &op.grad,
                                     extremum ? &*op.result : nullptr},
                        .per_slice = 0b1100,
                        .dims = dim_mask(op.dim, out.rank()),
                        .sweeps = extremum ? 2 : 1};
  const Schedule schedule(problem, kTargetInfo);
  schedule.run(float_program_for<Backward>(schedule.loop_dtype(), op.reduction));
}

void broadcasted_reduce(const BroadcastedReduce& op) {
  const TensorView out = op.out;
  const bool product = op.reduction == Reduction::Prod;
  const Problem problem{.operands = {&out, &op.self},
                        .dims = dim_mask({op.dim}, out.rank()),
                        .sweeps = 2,
                        .widens = !is_float(out.dtype)};
  const Schedule schedule(problem, kTargetInfo);
  if (!is_float(out.dtype)) {
    schedule.run(product ? Program{IntegerProduct::run<std::int64_t>}
                         : program_for<Broadcast, std::int64_t>(op.reduction));
  } else if (product) {
    schedule.run(visit_loop_float(schedule.loop_dtype(), []<class T>(T) {
      return BroadcastProduct<T>::template program<T>();
    }));
  } else {
    schedule.run(float_program_for<Broadcast>(schedule.loop_dtype(), op.reduction));
  }
}

void broadcasted_reduce_backward(const BroadcastedReduceBackward& op) {
  const bool product = op.reduction == Reduction::Prod;
  // Sum and Mean are linear and symmetric, so each is its own gradient.
  if (!product && !is_extremum(op.reduction)) {
    return broadcasted_reduce({op.grad, op.dim, op.reduction, op.grad_input});
  }
  const TensorView out = op.grad_input;
  const Problem problem{.operands = {&out, &op.self, &op.grad},
                        .dims = dim_mask({op.dim}, out.rank()),
                        .sweeps = 4,
                        .widens = product};
  const Schedule schedule(problem, kTargetInfo);
  schedule.run(visit_loop_float(schedule.loop_dtype(), [&]<class T>(T) -> Program {
    if (product) return {broadcast_product_backward<Real<T>>};
    if (op.reduction == Reduction::Max) return {broadcast_extremum_backward<T, Reduction::Max>};
    return {broadcast_extremum_backward<T, Reduction::Min>};
  }));
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::cpu {

void run(const Reduce& op) {
  validate(op);
  if (op.self.numel() > 0) return ASSAY_DISPATCH(reduce)(op);
  const bool mean = op.reduction == Reduction::Mean;
  for (std::int64_t i = 0; i < op.out.numel(); ++i) {
    if (is_float(op.out.dtype)) {
      set_real(op.out, i, mean ? std::numeric_limits<double>::quiet_NaN() : 0);
    } else {
      set_integer(op.out, i, 0);
    }
  }
}

void run(const ReduceBackward& op) {
  validate(op);
  if (op.grad_input.numel() > 0) ASSAY_DISPATCH(reduce_backward)(op);
}

void run(const BroadcastedReduce& op) {
  validate(op);
  if (op.out.numel() > 0) ASSAY_DISPATCH(broadcasted_reduce)(op);
}

void run(const BroadcastedReduceBackward& op) {
  validate(op);
  if (op.grad_input.numel() > 0) ASSAY_DISPATCH(broadcasted_reduce_backward)(op);
}

}  // namespace assay::cpu
#endif
