#include "assay/ops/softmax.hpp"
#include "dense/sweep.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// The online form: a part is its maximum, and the sum of exp(x - maximum).
template <class Format>
struct SoftmaxProgram : FloatProgram<Format, /*kInputCount=*/1> {
  using Real = typename Format::Real;
  struct State {
    Real maximum;
    Real sum;
  };
  struct Result {
    Real maximum;
    Real normaliser;
  };

  explicit SoftmaxProgram(bool log) : is_log(log) {}

  static ASSAY_DEVICE State identity() { return {-infinity<Real>(), 0}; }

  /// A part that is all -inf must add zero, and not the NaN of -inf - -inf.
  static ASSAY_DEVICE Real shift_of(Real maximum) {
    return maximum == -infinity<Real>() ? 0 : maximum;
  }

  template <class Held, class Givens>
  static ASSAY_DEVICE State fold(const Held& terms, const Givens&) {
    Real x[Held::kCount];
    State state = identity();
    ASSAY_UNROLL
    for (int i = 0; i < Held::kCount; ++i) {
      x[i] = terms.has(i) ? terms.values[i][0] : -infinity<Real>();
      // This drops a NaN, which the sum then keeps.
      state.maximum = std::fmax(state.maximum, x[i]);
    }
    const Real shift = shift_of(state.maximum);
    ASSAY_UNROLL
    for (const Real value : x) state.sum += exponential(value - shift);
    return state;
  }

  static ASSAY_DEVICE State merge(State a, State b) {
    const State high = a.maximum < b.maximum ? b : a;
    const State low = a.maximum < b.maximum ? a : b;
    return {high.maximum,
            std::fma(low.sum, exponential(low.maximum - shift_of(high.maximum)), high.sum)};
  }

  template <class Givens>
  ASSAY_DEVICE Result finish(State state, const Givens&, std::int64_t) const {
    return {state.maximum, is_log ? std::log(state.sum) : 1 / state.sum};
  }

  template <class Values>
  ASSAY_DEVICE Real map(Result result, const Values& x) const {
    const Real shifted = x[0] - result.maximum;
    return is_log ? shifted - result.normaliser : exponential(shifted) * result.normaliser;
  }

  bool is_log;
};

/// Parts merge by Chan's formula, which keeps the variance right under a large common offset.
template <class Format>
struct CgfProgram : FloatProgram<Format, /*kInputCount=*/1> {
  using Real = typename Format::Real;
  struct State {
    Real count;
    Real mean;
    Real squares;  ///< Of the deviations from `mean`.
  };
  struct Result {
    Real mean;
    Real shift;
  };

  static ASSAY_DEVICE State identity() { return {0, 0, 0}; }

  template <class Held, class Givens>
  static ASSAY_DEVICE State fold(const Held& terms, const Givens&) {
    const auto count = static_cast<Real>(__popc(terms.held));
    State state{count, terms.sum_of_input(0) / std::fmax(count, Real{1}), 0};
    ASSAY_UNROLL
    for (int i = 0; i < Held::kCount; ++i) {
      const Real deviation = terms.has(i) ? terms.values[i][0] - state.mean : 0;
      state.squares = std::fma(deviation, deviation, state.squares);
    }
    return state;
  }

  static ASSAY_DEVICE State merge(State a, State b) {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const Real count = a.count + b.count;
    const Real gap = b.mean - a.mean;
    const Real step = gap * (b.count / count);
    return {count, a.mean + step, std::fma(gap * a.count, step, a.squares + b.squares)};
  }

  template <class Givens>
  static ASSAY_DEVICE Result finish(State state, const Givens&, std::int64_t length) {
    const auto n = static_cast<Real>(length);
    return {state.mean, state.squares / (2 * n) + std::log(n)};
  }

  template <class Values>
  static ASSAY_DEVICE Real map(Result result, const Values& x) {
    return exponential((x[0] - result.mean) - result.shift);
  }
};

}  // namespace

void enqueue(const Softmax& op, Queue& queue) {
  const DimMask dims = dim_mask({op.dim}, op.self.rank());
  if (op.kind == SoftmaxKind::Cgf)
    return sweep_floats<CgfProgram>(queue, dims, {{&op.self}, op.out});
  sweep_floats<SoftmaxProgram>(queue, dims, {{&op.self}, op.out}, op.kind == SoftmaxKind::Log);
}

}  // namespace assay::cuda::ASSAY_BACKEND
