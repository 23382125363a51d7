#include <cmath>
#include <vector>

#include "assay/reference.hpp"
#include "wide.hpp"

namespace assay::reference {
namespace {

struct NormalisedRow {
  std::vector<Wide> values;
  Wide scale;  ///< What the deviations were multiplied by.
};

Wide mean_of(const std::vector<Wide>& values) {
  Sum sum;
  for (const Wide value : values) sum += value;
  return sum.value() / values.size();
}

void subtract_mean(std::vector<Wide>& values) {
  const Wide mean = mean_of(values);
  for (Wide& value : values) value -= mean;
}

NormalisedRow normalise(NormKind kind, const TensorView& x, double eps) {
  std::vector<Wide> values(x.numel());
  for (std::int64_t i = 0; i < x.numel(); ++i) values[i] = get(x, i);
  if (kind == NormKind::Layer) {
    subtract_mean(values);
    // This removes the first mean's rounding error, which is large beside a small variance.
    subtract_mean(values);
  }
  Sum squares;
  for (const Wide value : values) squares += value * value;
  const Wide scale = 1 / std::sqrt(squares.value() / values.size() + eps);
  for (Wide& value : values) value *= scale;
  return {std::move(values), scale};
}

DimMask last_dim_of(const TensorView& view) { return dim_mask({-1}, view.rank()); }

std::int64_t filled_rows(const TensorView& view) {
  return view.numel() == 0 ? 0 : slice_count(view.sizes, last_dim_of(view));
}

}  // namespace

void run(const Norm& op) {
  validate(op);
  const DimMask last = last_dim_of(op.self);
  for (std::int64_t row = 0; row < filled_rows(op.self); ++row) {
    const std::vector<Wide> y = normalise(op.kind, slice_at(op.self, last, row), op.eps).values;
    const OutputView out = slice_at(op.out, last, row);
    for (std::int64_t i = 0; i < out.numel(); ++i) {
      const Wide scaled = op.weight ? y[i] * get(*op.weight, i) : y[i];
      put(out, i, op.bias ? scaled + get(*op.bias, i) : scaled);
    }
  }
}

void run(const NormBackward& op) {
  validate(op);
  const DimMask last = last_dim_of(op.self);
  const std::int64_t n = op.self.sizes[op.self.rank() - 1];
  std::vector<Sum> of_weight(op.weight ? n : 0), of_bias(op.bias ? n : 0);
  for (std::int64_t row = 0; row < filled_rows(op.self); ++row) {
    const auto [y, scale] = normalise(op.kind, slice_at(op.self, last, row), op.eps);
    const TensorView grad = slice_at(op.grad_out, last, row);
    std::vector<Wide> g(n);
    Sum along;
    for (std::int64_t i = 0; i < n; ++i) {
      g[i] = get(grad, i);
      if (op.bias) of_bias[i] += g[i];
      if (op.weight) of_weight[i] += g[i] * y[i];
      if (op.weight) g[i] *= get(*op.weight, i);
      along += g[i] * y[i];
    }
    if (op.kind == NormKind::Layer) subtract_mean(g);
    const OutputView out = slice_at(op.grad_self, last, row);
    for (std::int64_t i = 0; i < n; ++i) put(out, i, (g[i] - y[i] * along.value() / n) * scale);
  }
  for (std::int64_t i = 0; i < std::ssize(of_weight); ++i)
    put(op.grad_weight, i, of_weight[i].value());
  for (std::int64_t i = 0; i < std::ssize(of_bias); ++i) put(op.grad_bias, i, of_bias[i].value());
}

}  // namespace assay::reference
