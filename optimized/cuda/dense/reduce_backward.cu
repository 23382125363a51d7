#include "assay/ops/broadcasted_reduce.hpp"
#include "assay/ops/reduce.hpp"
#include "dense/folds.cuh"
#include "dense/sweep.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// The gradient of a sum or a mean, given `grad`.
template <class Format>
struct SpreadProgram : FloatProgram<Format, /*kInputCount=*/0, /*kGivenCount=*/1>,
                       Summing<typename Format::Real> {
  using Real = typename Format::Real;
  static constexpr bool kHasManyDims = true;
  static constexpr bool kMaps = false;

  explicit SpreadProgram(Reduction reduction) : is_mean(reduction == Reduction::Mean) {}

  template <class Givens>
  ASSAY_DEVICE Real finish(Real, const Givens& grad, std::int64_t length) const {
    return is_mean ? grad[0] / static_cast<Real>(length) : grad[0];
  }

  bool is_mean;
};

/// A gradient shared among the elements of input 0 that equal `winner`.
template <class Real>
struct Shares {
  /// Multiplies and does not select, as in PyTorch: a gradient that is not finite gives NaN at the
  /// elements that are not the extremum.
  ASSAY_DEVICE Real of(Real x) const { return share * (x == winner ? Real{1} : Real{0}); }

  template <class Held>
  static ASSAY_DEVICE std::int64_t count_ties(const Held& terms, Real winner) {
    int ties = 0;
    ASSAY_UNROLL
    for (int i = 0; i < Held::kCount; ++i)
      ties += terms.has(i) && terms.values[i][0] == winner ? 1 : 0;
    return ties;
  }

  Real winner;
  Real share;
};

/// The gradient of amax or amin, from `self`, given `grad` and `result`.
template <class Format>
struct KnownWinnerGradient : FloatProgram<Format, /*kInputCount=*/1, /*kGivenCount=*/2>,
                             Summing<std::int64_t> {
  using Real = typename Format::Real;
  static constexpr bool kHasManyDims = true;

  template <class Held, class Givens>
  static ASSAY_DEVICE State fold(const Held& terms, const Givens& givens) {
    return Shares<Real>::count_ties(terms, givens[1]);
  }

  template <class Givens>
  static ASSAY_DEVICE Shares<Real> finish(State ties, const Givens& givens, std::int64_t) {
    return {givens[1], givens[0] / static_cast<Real>(ties)};
  }

  template <class Values>
  static ASSAY_DEVICE Real map(Shares<Real> shares, const Values& x) {
    return shares.of(x[0]);
  }
};

/// The gradient of a broadcasted maximum or minimum, from `self` and `grad`.
template <class Format>
struct ExtremumGradient : FloatProgram<Format, /*kInputCount=*/2> {
  using Real = typename Format::Real;
  struct State {
    Real best;
    Real grad;
    std::int64_t ties;
  };

  explicit ExtremumGradient(Reduction reduction) : extremum(reduction) {}

  static ASSAY_DEVICE State identity() { return {-infinity<Real>(), 0, 0}; }

  template <class Held, class Givens>
  ASSAY_DEVICE State fold(const Held& terms, const Givens&) const {
    const Real best = extremum.of(terms, 0);
    return {best, terms.sum_of_input(1), Shares<Real>::count_ties(terms, extremum.sign * best)};
  }

  static ASSAY_DEVICE State merge(State a, State b) {
    const Real best = Extremum<Real>::larger(a.best, b.best);
    return {best, a.grad + b.grad, (a.best == best ? a.ties : 0) + (b.best == best ? b.ties : 0)};
  }

  template <class Givens>
  ASSAY_DEVICE Shares<Real> finish(State state, const Givens&, std::int64_t) const {
    return {extremum.sign * state.best, state.grad / static_cast<Real>(state.ties)};
  }

  template <class Values>
  static ASSAY_DEVICE Real map(Shares<Real> shares, const Values& x) {
    return shares.of(x[0]);
  }

  Extremum<Real> extremum;
};

/// The gradient of a broadcasted product, from `self` and `grad`. Zeros are counted and not
/// multiplied, so that each element can be divided out again.
template <class Format>
struct ProductGradient : FloatProgram<Format, /*kInputCount=*/2> {
  using Real = typename Format::Real;
  using Integer = typename Scaled<Real>::Integer;
  static constexpr bool kNeedsAllRegisters = sizeof(typename Format::Bits) == 2;
  struct State {
    Scaled<Real> product;
    Real grad;
    Integer zeros;  ///< Counted up to 2.
  };
  struct Result {
    Scaled<Real> product;  ///< With the gradient as one more factor.
    Integer zeros;
  };

  static ASSAY_DEVICE State identity() { return {{1, 0}, 0, 0}; }

  template <class Held, class Givens>
  static ASSAY_DEVICE State fold(const Held& terms, const Givens&) {
    return {Scaled<Real>::product(terms, 0, [](Real x) { return x != 0; }), terms.sum_of_input(1),
            static_cast<int>(Shares<Real>::count_ties(terms, 0))};
  }

  static ASSAY_DEVICE State merge(State a, State b) {
    return {a.product.times(b.product).normalised(), a.grad + b.grad,
            smaller<Integer>(a.zeros + b.zeros, 2)};
  }

  template <class Givens>
  static ASSAY_DEVICE Result finish(State state, const Givens&, std::int64_t) {
    return {state.product.times(Scaled<Real>::of(state.grad)), state.zeros};
  }

  template <class Values>
  static ASSAY_DEVICE Real map(Result all, const Values& x) {
    if (all.zeros > (x[0] == 0 ? 1 : 0)) return all.product.significand * 0;
    const auto own = Scaled<Real>::of(x[0] == 0 ? 1 : x[0]);
    return Scaled<Real>{all.product.significand / own.significand,
                        all.product.exponent - own.exponent}
        .value();
  }
};

}  // namespace

void enqueue(const BroadcastedReduce& op, Queue& queue);  // In reduce.cu.

void enqueue(const ReduceBackward& op, Queue& queue) {
  const DimMask dims = dim_mask(op.dim, op.input_sizes.size());
  if (is_extremum(op.reduction)) {
    return sweep_floats<KnownWinnerGradient>(
        queue, dims,
        {.inputs = {&*op.self}, .output = op.grad_input, .givens = {&op.grad, &*op.result}});
  }
  sweep_floats<SpreadProgram>(queue, dims, {.output = op.grad_input, .givens = {&op.grad}},
                              op.reduction);
}

void enqueue(const BroadcastedReduceBackward& op, Queue& queue) {
  const DimMask dims = dim_mask({op.dim}, op.self.rank());
  if (is_extremum(op.reduction)) {
    sweep_floats<ExtremumGradient>(queue, dims, {{&op.self, &op.grad}, op.grad_input},
                                   op.reduction);
  } else if (op.reduction == Reduction::Prod) {
    sweep_floats<ProductGradient>(queue, dims, {{&op.self, &op.grad}, op.grad_input});
  } else {
    enqueue(BroadcastedReduce{op.grad, op.dim, op.reduction, op.grad_input}, queue);
  }
}

}  // namespace assay::cuda::ASSAY_BACKEND
