#include "assay/ops/softmax.hpp"
#include "dense/sweep.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

enum SoftmaxInput : std::uint8_t { kGrad, kSaved, kLogits };

template <class Format>
struct SoftmaxGradient : FloatProgram<Format, /*kInputCount=*/2>, Summing<typename Format::Real> {
  using Real = typename Format::Real;

  explicit SoftmaxGradient(bool log) : is_log(log) {}

  template <class Held, class Givens>
  ASSAY_DEVICE Real fold(const Held& terms, const Givens&) const {
    return terms.sum([&](const auto& x) { return is_log ? x[kGrad] : x[kGrad] * x[kSaved]; });
  }

  template <class Givens>
  static ASSAY_DEVICE Real finish(Real total, const Givens&, std::int64_t) {
    return total;
  }

  template <class Values>
  ASSAY_DEVICE Real map(Real total, const Values& x) const {
    return is_log ? x[kGrad] - exponential(x[kSaved]) * total : x[kSaved] * (x[kGrad] - total);
  }

  bool is_log;
};

template <class Format>
struct CgfGradient : FloatProgram<Format, /*kInputCount=*/3> {
  using Real = typename Format::Real;
  /// Sums while folding, and means once finished.
  struct State {
    Real weighted;
    Real logits;
  };

  static ASSAY_DEVICE State identity() { return {0, 0}; }

  template <class Held, class Givens>
  static ASSAY_DEVICE State fold(const Held& terms, const Givens&) {
    return {terms.sum([](const auto& x) { return x[kGrad] * x[kSaved]; }),
            terms.sum_of_input(kLogits)};
  }

  static ASSAY_DEVICE State merge(State a, State b) {
    return {a.weighted + b.weighted, a.logits + b.logits};
  }

  template <class Givens>
  static ASSAY_DEVICE State finish(State sums, const Givens&, std::int64_t length) {
    return {sums.weighted / static_cast<Real>(length), sums.logits / static_cast<Real>(length)};
  }

  template <class Values>
  static ASSAY_DEVICE Real map(State means, const Values& x) {
    return x[kGrad] * x[kSaved] - means.weighted * (1 + (x[kLogits] - means.logits));
  }
};

}  // namespace

void enqueue(const SoftmaxBackward& op, Queue& queue) {
  const DimMask dims = dim_mask({op.dim}, op.grad.rank());
  if (op.kind == SoftmaxKind::Cgf) {
    return sweep_floats<CgfGradient>(queue, dims,
                                     {{&op.grad, &op.output, &*op.self}, op.grad_input});
  }
  sweep_floats<SoftmaxGradient>(queue, dims, {{&op.grad, &op.output}, op.grad_input},
                                op.kind == SoftmaxKind::Log);
}

}  // namespace assay::cuda::ASSAY_BACKEND
