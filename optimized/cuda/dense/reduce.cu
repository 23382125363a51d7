#include "assay/ops/broadcasted_reduce.hpp"
#include "assay/ops/reduce.hpp"
#include "dense/folds.cuh"
#include "dense/integers.cuh"
#include "dense/sweep.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

template <class Format>
struct Reducing : FloatProgram<Format, /*kInputCount=*/1> {
  static constexpr bool kHasManyDims = true;
  static constexpr bool kMaps = false;
};

template <class Format>
struct SumProgram : Reducing<Format>, Summing<typename Format::Real> {
  using Real = typename Format::Real;

  explicit SumProgram(Reduction reduction) : is_mean(reduction == Reduction::Mean) {}

  template <class Held, class Givens>
  static ASSAY_DEVICE Real fold(const Held& terms, const Givens&) {
    return terms.sum_of_input(0);
  }

  template <class Givens>
  ASSAY_DEVICE Real finish(Real sum, const Givens&, std::int64_t length) const {
    return is_mean ? sum / static_cast<Real>(length) : sum;
  }

  bool is_mean;
};

template <class Format>
struct ExtremumProgram : Reducing<Format> {
  using Real = typename Format::Real;
  using State = Real;

  explicit ExtremumProgram(Reduction reduction) : extremum(reduction) {}

  static ASSAY_DEVICE State identity() { return -infinity<Real>(); }
  static ASSAY_DEVICE State merge(State a, State b) { return Extremum<Real>::larger(a, b); }

  template <class Held, class Givens>
  ASSAY_DEVICE State fold(const Held& terms, const Givens&) const {
    return extremum.of(terms, 0);
  }

  template <class Givens>
  ASSAY_DEVICE Real finish(State best, const Givens&, std::int64_t) const {
    return extremum.sign * best;
  }

  Extremum<Real> extremum;
};

template <class Format>
struct ProductProgram : FloatProgram<Format, /*kInputCount=*/1> {
  using Real = typename Format::Real;
  using State = Scaled<Real>;
  static constexpr bool kMaps = false;

  static ASSAY_DEVICE State identity() { return {1, 0}; }
  static ASSAY_DEVICE State merge(State a, State b) { return a.times(b).normalised(); }

  template <class Held, class Givens>
  static ASSAY_DEVICE State fold(const Held& terms, const Givens&) {
    return State::product(terms, 0, [](Real) { return true; });
  }

  template <class Givens>
  static ASSAY_DEVICE Real finish(State product, const Givens&, std::int64_t) {
    return product.value();
  }
};

void reduce(Queue& queue, Reduction reduction, DimMask dims, const SweepOperands& views) {
  const DType dtype = (*views.inputs.begin())->dtype;
  if (!is_float(dtype)) {
    sweep(queue, IntegerProgram{reduction, dtype, views.output.dtype}, dims, views);
  } else if (is_extremum(reduction)) {
    sweep_floats<ExtremumProgram>(queue, dims, views, reduction);
  } else if (reduction == Reduction::Prod) {
    sweep_floats<ProductProgram>(queue, dims, views);
  } else {
    sweep_floats<SumProgram>(queue, dims, views, reduction);
  }
}

}  // namespace

void enqueue(const Reduce& op, Queue& queue) {
  reduce(queue, op.reduction, dim_mask(op.dim, op.self.rank()),
         {.inputs = {&op.self}, .output = op.out, .output_is_per_slice = true});
}

void enqueue(const BroadcastedReduce& op, Queue& queue) {
  reduce(queue, op.reduction, dim_mask({op.dim}, op.self.rank()), {{&op.self}, op.out});
}

}  // namespace assay::cuda::ASSAY_BACKEND
