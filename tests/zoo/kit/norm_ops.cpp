// The plain kernels of rms_norm and layer_norm.
#include "kit/steps.hpp"

namespace assay::zoo {
namespace {

/// Normalises `x` in place, and returns the factor.
template <class T>
T normalise(const Steps<T>& s, NormKind kind, double eps, std::vector<T>& x) {
  const Moments<T> moments = kind == NormKind::Layer
                                 ? s.moments(s, x)
                                 : Moments<T>{0, s.divide(s, s.dot(s, x, x), std::ssize(x))};
  const T scale = s.inverse_deviation(moments.variance, static_cast<T>(eps));
  for (T& v : x) v = (v - moments.mean) * scale;
  return scale;
}

template <class T>
std::vector<T> read_or(const Steps<T>& s, const std::optional<TensorView>& view, Index length,
                       T if_absent) {
  std::vector<T> values(length, if_absent);
  if (view) s.read(*view, values);
  return values;
}

}  // namespace

void run(const KernelDefinition& definition, const Norm& op) {
  const DimMask last = dim_mask({-1}, op.self.rank());
  const Index n = line_of(op.self).size;
  definition.with_steps(op.self.dtype, [&]<class T>(const Steps<T>& s) {
    const std::vector<T> weight = read_or<T>(s, op.weight, n, 1),
                         bias = read_or<T>(s, op.bias, n, 0);
    s.grid(slice_count(op.self.sizes, last), [&](Index begin, Index end) {
      std::vector<T> x;
      for (Index row = begin; row < end; ++row) {
        s.read(slice_at(op.self, last, row), x);
        normalise(s, op.kind, op.eps, x);
        for (Index i = 0; i < n; ++i) x[i] = x[i] * weight[i] + bias[i];
        s.write(x, slice_at(op.out, last, row));
      }
    });
  });
}

void run(const KernelDefinition& definition, const NormBackward& op) {
  const DimMask last = dim_mask({-1}, op.self.rank());
  const Index n = line_of(op.self).size, rows = slice_count(op.self.sizes, last);
  definition.with_steps(op.self.dtype, [&]<class T>(const Steps<T>& s) {
    const std::vector<T> weight = read_or<T>(s, op.weight, n, 1);
    // Column by column.
    std::vector<T> normalised(rows * n), upstream(rows * n);
    s.grid(rows, [&](Index begin, Index end) {
      std::vector<T> y, g;
      for (Index row = begin; row < end; ++row) {
        s.read(slice_at(op.self, last, row), y);
        s.read(slice_at(op.grad_out, last, row), g);
        const T scale = normalise(s, op.kind, op.eps, y);
        for (Index i = 0; i < n; ++i) {
          normalised[i * rows + row] = y[i];
          upstream[i * rows + row] = g[i];
          g[i] *= weight[i];
        }
        const T level = op.kind == NormKind::Layer ? s.mean(s, g) : 0;
        const T along = s.divide(s, s.dot(s, g, y), n);
        for (Index i = 0; i < n; ++i) g[i] = (g[i] - level - y[i] * along) * scale;
        s.write(g, slice_at(op.grad_self, last, row));
      }
    });
    std::vector<T> of_weight(n), of_bias(n);
    for (Index i = 0; i < n; ++i) {
      const Values<T> column = Values<T>(upstream).subspan(i * rows, rows);
      of_weight[i] = s.dot(s, column, Values<T>(normalised).subspan(i * rows, rows));
      of_bias[i] = s.sum(s, column);
    }
    if (op.weight) s.write(of_weight, op.grad_weight);
    if (op.bias) s.write(of_bias, op.grad_bias);
  });
}

}  // namespace assay::zoo
