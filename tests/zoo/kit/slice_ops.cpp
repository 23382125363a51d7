// The plain kernels of the ops that work slice by slice: reductions and softmax.
#include "kit/steps.hpp"

namespace assay::zoo {
namespace {

template <class T>
struct Scratch {
  std::vector<T> x, y, grad;
  std::vector<Index> integers;
};

/// Calls `visit(steps, scratch, slice)` for `count` slices.
template <class Visit>
void for_each_slice(const KernelDefinition& definition, DType dtype, Index count, Visit visit) {
  definition.with_steps(dtype, [&]<class T>(const Steps<T>& s) {
    s.grid(count, [&](Index begin, Index end) {
      Scratch<T> scratch;
      for (Index slice = begin; slice < end; ++slice) visit(s, scratch, slice);
    });
  });
}

Index filled_slices(const OutputView& out, DimMask dims) {
  return out.numel() == 0 ? 0 : slice_count(out.sizes, dims);
}

Line element_of(const TensorView& view, Index position) {
  return {writable(element_address(view, position)), view.dtype};
}

template <class T>
T fold(const Steps<T>& s, Reduction reduction, const std::vector<T>& x) {
  switch (reduction) {
    case Reduction::Sum: return s.sum(s, x);
    case Reduction::Mean: return s.mean(s, x);
    case Reduction::Prod: return s.product(x);
    default: return s.extremum(x, reduction == Reduction::Max);
  }
}

/// Reduces all of `in`, and writes the result to every element of `out`.
template <class T>
void reduce(const Steps<T>& s, Scratch<T>& v, Reduction reduction, const TensorView& in,
            const OutputView& out) {
  if (is_float(in.dtype)) {
    s.read(in, v.x);
    v.y.assign(out.numel(), fold(s, reduction, v.x));
    s.write(v.y, out);
    return;
  }
  v.integers.resize(in.numel());
  for_each_line(in, [&](Line line, Index at) {
    for (Index i = 0; i < line.size; ++i) v.integers[at + i] = load_integer(in.dtype, line.at(i));
  });
  const Index result = s.fold_integers(s, reduction, v.integers);
  for_each_line(out, [&](Line line, Index) {
    for (Index i = 0; i < line.size; ++i) store_integer(out.dtype, line.at(i), result);
  });
}

/// Replaces x[i] with `grad` times the product of all the others.
template <class T>
void scale_products_of_others(T grad, std::vector<T>& x, std::vector<T>& after) {
  after.assign(x.size(), 1);
  for (Index i = std::ssize(x) - 1; i > 0; --i) after[i - 1] = after[i] * x[i];
  T before = 1;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const T factor = x[i];
    x[i] = grad * (before * after[i]);
    before *= factor;
  }
}

/// The gradient of one slice whose result has the gradient `grad`. Unless the reduction is a sum
/// or a mean, `v.x` holds the slice.
template <class T>
void spread(const Steps<T>& s, Scratch<T>& v, Reduction reduction, T grad, T extremum,
            const OutputView& out) {
  switch (reduction) {
    case Reduction::Sum: v.x.assign(out.numel(), grad); break;
    case Reduction::Mean: v.x.assign(out.numel(), s.divide(s, grad, out.numel())); break;
    case Reduction::Prod: scale_products_of_others(grad, v.x, v.y); break;
    default: s.share_among_ties(s, grad, extremum, v.x);
  }
  s.write(v.x, out);
}

template <class T>
void cgf_softmax(const Steps<T>& s, std::vector<T>& x) {
  const auto [mean, variance] = s.moments(s, x);
  const T shift = variance / 2 + std::log(T(x.size()));
  for (T& v : x) v = s.exp((v - mean) - shift);
}

/// Replaces `v.grad` with the gradient of the input.
template <class T>
void softmax_backward(const Steps<T>& s, Scratch<T>& v, SoftmaxKind kind) {
  std::vector<T>& g = v.grad;
  const Index n = std::ssize(g);
  const T total = kind == SoftmaxKind::Log ? s.sum(s, g) : s.dot(s, g, v.y);
  if (kind == SoftmaxKind::Plain) {
    for (Index i = 0; i < n; ++i) g[i] = s.softmax_gradient(g[i], v.y[i], total);
  } else if (kind == SoftmaxKind::Log) {
    for (Index i = 0; i < n; ++i) g[i] -= s.exp(v.y[i]) * total;
  } else {
    const T mean = s.mean(s, v.x);
    const T share = s.divide(s, total, n);
    for (Index i = 0; i < n; ++i) g[i] = g[i] * v.y[i] - share * (1 + (v.x[i] - mean));
  }
}

}  // namespace

void run(const KernelDefinition& definition, const Reduce& op) {
  const DimMask dims = dim_mask(op.dim, op.self.rank());
  for_each_slice(definition, op.self.dtype, op.out.numel(), [&](const auto& s, auto& v, Index i) {
    reduce(s, v, op.reduction, slice_at(op.self, dims, i), slice_at(op.out, 0, i));
  });
}

void run(const KernelDefinition& definition, const BroadcastedReduce& op) {
  const DimMask dims = dim_mask({op.dim}, op.self.rank());
  const Index count = filled_slices(op.out, dims);
  for_each_slice(definition, op.self.dtype, count, [&](const auto& s, auto& v, Index i) {
    reduce(s, v, op.reduction, slice_at(op.self, dims, i), slice_at(op.out, dims, i));
  });
}

void run(const KernelDefinition& definition, const ReduceBackward& op) {
  const DimMask dims = dim_mask(op.dim, op.input_sizes.size());
  const Index count = filled_slices(op.grad_input, dims);
  for_each_slice(definition, op.grad.dtype, count,
                 [&]<class T>(const Steps<T>& s, auto& v, Index i) {
                   T grad = 0;
                   T result = 0;
                   s.load(element_of(op.grad, i), &grad);
                   if (is_extremum(op.reduction)) {
                     s.load(element_of(*op.result, i), &result);
                     s.read(slice_at(*op.self, dims, i), v.x);
                   }
                   spread(s, v, op.reduction, grad, result, slice_at(op.grad_input, dims, i));
                 });
}

void run(const KernelDefinition& definition, const BroadcastedReduceBackward& op) {
  const DimMask dims = dim_mask({op.dim}, op.self.rank());
  const Index count = filled_slices(op.grad_input, dims);
  for_each_slice(
      definition, op.self.dtype, count, [&]<class T>(const Steps<T>& s, auto& v, Index i) {
        s.read(slice_at(op.grad, dims, i), v.grad);
        s.read(slice_at(op.self, dims, i), v.x);
        const T extremum = is_extremum(op.reduction) ? fold(s, op.reduction, v.x) : 0;
        spread(s, v, op.reduction, s.sum(s, v.grad), extremum, slice_at(op.grad_input, dims, i));
      });
}

void run(const KernelDefinition& definition, const Softmax& op) {
  const DimMask dims = dim_mask({op.dim}, op.self.rank());
  const Index count = filled_slices(op.out, dims);
  for_each_slice(definition, op.self.dtype, count, [&](const auto& s, auto& v, Index i) {
    s.read(slice_at(op.self, dims, i), v.x);
    switch (op.kind) {
      case SoftmaxKind::Plain: s.softmax(s, v.x); break;
      case SoftmaxKind::Log: s.log_softmax(s, v.x); break;
      case SoftmaxKind::Cgf: cgf_softmax(s, v.x);
    }
    s.write(v.x, slice_at(op.out, dims, i));
  });
}

void run(const KernelDefinition& definition, const SoftmaxBackward& op) {
  const DimMask dims = dim_mask({op.dim}, op.grad.rank());
  const Index count = filled_slices(op.grad_input, dims);
  for_each_slice(definition, op.grad.dtype, count, [&](const auto& s, auto& v, Index i) {
    s.read(slice_at(op.grad, dims, i), v.grad);
    s.read(slice_at(op.output, dims, i), v.y);
    if (op.kind == SoftmaxKind::Cgf) s.read(slice_at(*op.self, dims, i), v.x);
    softmax_backward(s, v, op.kind);
    s.write(v.grad, slice_at(op.grad_input, dims, i));
  });
}

}  // namespace assay::zoo
