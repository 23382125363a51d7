#include <cmath>

#include "assay/reference.hpp"
#include "wide.hpp"

namespace assay::reference {
namespace {

void softmax_slice(bool log, const TensorView& x, const OutputView& out) {
  const std::int64_t n = x.numel();
  const Wide max = reduce_reals(Reduction::Max, x);
  Sum sum;
  for (std::int64_t i = 0; i < n; ++i) sum += std::exp(get(x, i) - max);
  for (std::int64_t i = 0; i < n; ++i) {
    const Wide shifted = get(x, i) - max;
    put(out, i, log ? shifted - std::log(sum.value()) : std::exp(shifted) / sum.value());
  }
}

void cgf_softmax_slice(const TensorView& x, const OutputView& out) {
  const std::int64_t n = x.numel();
  const Wide mean = reduce_reals(Reduction::Mean, x);
  Sum squares;
  for (std::int64_t i = 0; i < n; ++i) squares += (get(x, i) - mean) * (get(x, i) - mean);
  const Wide shift = squares.value() / n / 2 + std::log(static_cast<Wide>(n));
  for (std::int64_t i = 0; i < n; ++i) put(out, i, std::exp(get(x, i) - mean - shift));
}

Wide dot(const TensorView& a, const TensorView& b) {
  Sum sum;
  for (std::int64_t i = 0; i < a.numel(); ++i) sum += get(a, i) * get(b, i);
  return sum.value();
}

}  // namespace

void run(const Softmax& op) {
  validate(op);
  const DimMask dims = dim_mask({op.dim}, op.self.rank());
  for (std::int64_t s = 0; s < slice_count(op.self.sizes, dims); ++s) {
    const TensorView x = slice_at(op.self, dims, s);
    const OutputView out = slice_at(op.out, dims, s);
    if (op.kind == SoftmaxKind::Cgf) {
      cgf_softmax_slice(x, out);
    } else {
      softmax_slice(op.kind == SoftmaxKind::Log, x, out);
    }
  }
}

void run(const SoftmaxBackward& op) {
  validate(op);
  const DimMask dims = dim_mask({op.dim}, op.grad.rank());
  for (std::int64_t s = 0; s < slice_count(op.grad.sizes, dims); ++s) {
    const TensorView g = slice_at(op.grad, dims, s);
    const TensorView y = slice_at(op.output, dims, s);
    const OutputView out = slice_at(op.grad_input, dims, s);
    const std::int64_t n = g.numel();
    const Wide total = op.kind == SoftmaxKind::Log ? reduce_reals(Reduction::Sum, g) : dot(g, y);

    if (op.kind == SoftmaxKind::Plain) {
      for (std::int64_t i = 0; i < n; ++i) put(out, i, get(y, i) * (get(g, i) - total));
    } else if (op.kind == SoftmaxKind::Log) {
      for (std::int64_t i = 0; i < n; ++i) put(out, i, get(g, i) - std::exp(get(y, i)) * total);
    } else {
      const TensorView x = slice_at(op.self.value(), dims, s);
      const Wide mean = reduce_reals(Reduction::Mean, x);
      for (std::int64_t i = 0; i < n; ++i) {
        put(out, i, get(g, i) * get(y, i) - total * (1 + (get(x, i) - mean)) / n);
      }
    }
  }
}

}  // namespace assay::reference
