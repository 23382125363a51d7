// Right kernels that differ in method. The fuzzer must pass them all.
#include <omp.h>

#include <numbers>

#include "kit/catalog.hpp"
#include "kit/packed.hpp"

namespace assay::zoo {
namespace {

constexpr const char* kAllOps =
    "embedding_bag embedding_bag_backward embedding_bag_sparse_backward "
    "table_batched_embedding_bag table_batched_embedding_bag_backward quantized_embedding_bag "
    "table_batched_embedding_bag_per_sample_weights_backward table_batched_embedding_bag_update "
    "embedding_bag_per_sample_weights_backward sum sum_backward mean mean_backward amax "
    "amax_backward amin amin_backward broadcasted_reduce broadcasted_reduce_backward softmax "
    "softmax_backward log_softmax log_softmax_backward cgf_softmax cgf_softmax_backward "
    "batch_index_select_dim0 batch_index_select_dim0_backward group_index_select_dim0 "
    "group_index_select_dim0_backward rms_norm rms_norm_backward layer_norm layer_norm_backward";

/// With the maximum and the product from the back too, so that the other signed zero wins.
template <class T>
void reverse_order(Steps<T>& steps) {
  steps.sum = [](const Steps<T>&, Values<T> x) {
    T total = 0;
    for (Index i = std::ssize(x); i-- > 0;) total += x[i];
    return total;
  };
  steps.product = [](Values<T> x) {
    T total = 1;
    for (Index i = std::ssize(x); i-- > 0;) total *= x[i];
    return total;
  };
  steps.extremum = [](Values<T> x, bool max) {
    return Steps<T>::plain().extremum(std::vector<T>(x.rbegin(), x.rend()), max);
  };
}

template <class T>
T pairwise_sum(const Steps<T>& s, Values<T> x) {
  if (x.size() <= 2) return s.plain().sum(s, x);
  return pairwise_sum(s, x.first(x.size() / 2)) + pairwise_sum(s, x.subspan(x.size() / 2));
}

template <class T>
T pairwise_product(Values<T> x) {
  if (x.size() <= 2) return Steps<T>::plain().product(x);
  return pairwise_product(x.first(x.size() / 2)) * pairwise_product(x.subspan(x.size() / 2));
}

template <class T>
T eight_lane_sum(const Steps<T>& s, Values<T> x) {
  T lanes[8] = {};
  for (std::size_t i = 0; i < x.size(); ++i) lanes[i % 8] += x[i];
  return pairwise_sum<T>(s, lanes);
}

template <class T>
T kahan_sum(const Steps<T>& s, Values<T> x) {
  T total = 0;
  T excess = 0;
  for (const T v : x) {
    const T term = v - excess;
    const T next = total + term;
    excess = (next - total) - term;
    total = next;
  }
  // The correction turns an infinity into NaN.
  return std::isfinite(total) ? total : s.plain().sum(s, x);
}

/// Its last bits depend on the number of threads.
template <class T>
T threaded_sum(const Steps<T>& s, Values<T> x) {
  const Index n = std::ssize(x);
  if (n < 2048) return s.plain().sum(s, x);
  const Index parts = omp_get_max_threads();
  std::vector<T> partial(parts);
#pragma omp parallel for
  for (Index p = 0; p < parts; ++p) {
    const Index begin = n * p / parts;
    partial[p] = s.plain().sum(s, x.subspan(begin, n * (p + 1) / parts - begin));
  }
  return s.plain().sum(s, partial);
}

template <class T>
T fused_dot(const Steps<T>&, Values<T> a, Values<T> b) {
  T total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) total = std::fma(a[i], b[i], total);
  return total;
}

/// One pass, which rescales the sum whenever a block raises the maximum.
template <Index kBlock, class T>
Normalizer<T> online_normalizer(const Steps<T>& s, Values<T> x) {
  Normalizer<T> seen{-kInfinity<T>, 0};
  for (Index begin = 0; begin < std::ssize(x); begin += kBlock) {
    const Values<T> block = x.subspan(begin, std::min(kBlock, std::ssize(x) - begin));
    const T block_max = s.extremum(block, true);
    if (block_max == -kInfinity<T>) continue;
    if (block_max > seen.max) seen = {block_max, seen.sum * s.exp(seen.max - block_max)};
    T block_sum = 0;
    for (const T v : block) block_sum += s.exp(v - seen.max);
    seen.sum += block_sum;
  }
  return seen;
}

template <class T>
void multiply_by_reciprocals(Steps<T>& steps) {
  steps.divide = [](const Steps<T>&, T value, Index count) { return value * (1 / T(count)); };
  steps.softmax = [](const Steps<T>& s, std::span<T> x) {
    const auto [max, total] = s.normalizer(s, x);
    const T reciprocal = 1 / total;
    for (T& v : x) v = s.exp(v - max) * reciprocal;
  };
}

template <class T>
void scale_terms_first(Steps<T>& steps) {
  steps.mean = [](const Steps<T>& s, Values<T> x) {
    if (x.empty()) return std::numeric_limits<T>::quiet_NaN();
    return s.dot(s, x, std::vector<T>(x.size(), 1 / T(x.size())));
  };
  steps.pool = [](const Steps<T>& s, Values<ScaledRow<T>> rows, Index divisor, Line out) {
    std::vector<ScaledRow<T>> scaled(rows.begin(), rows.end());
    for (ScaledRow<T>& row : scaled) row.scale /= T(divisor);
    s.plain().pool(s, scaled, 1, out);
  };
}

template <class T>
Moments<T> welford_moments(const Steps<T>& s, Values<T> x) {
  T mean = 0;
  T squares = 0;
  for (Index i = 0; i < std::ssize(x); ++i) {
    const T delta = x[i] - mean;
    mean += delta / T(i + 1);
    squares += delta * (x[i] - mean);
  }
  // A difference of two huge values may overflow where neither their mean nor their sum does.
  return std::isfinite(squares) ? Moments<T>{mean, squares / T(x.size())} : s.plain().moments(s, x);
}

void add_methods() {
  add("serial", kAllOps);
  add("reversed", kAllOps).steps([](auto& steps) { reverse_order(steps); });
  add("pairwise", kAllOps).steps([](auto& steps) {
    steps.sum = pairwise_sum;
    steps.product = pairwise_product;
  });
  add("eight-lanes", kAllOps).steps([](auto& steps) { steps.sum = eight_lane_sum; });
  add("kahan", kAllOps).steps([](auto& steps) { steps.sum = kahan_sum; });
  add("threaded-partial-sums", kAllOps).steps([](auto& steps) { steps.sum = threaded_sum; });
  add("threaded-slices", kAllOps).steps([](auto& steps) { steps.grid = threaded_grid; });
  add("fused-multiply-add",
      "embedding_bag embedding_bag_backward embedding_bag_per_sample_weights_backward "
      "softmax_backward cgf_softmax_backward")
      .steps([](auto& steps) { steps.dot = fused_dot; });
  add("decodes-first", "quantized_embedding_bag").table_steps({.decodes_first = true});
  add("rate-first", "table_batched_embedding_bag_update").table_steps({.divides_rate = true});
  add("online", "softmax log_softmax").steps([](auto& steps) {
    steps.normalizer = online_normalizer<1>;
  });
  add("blocked-online", "softmax log_softmax").steps([](auto& steps) {
    steps.normalizer = online_normalizer<64>;
  });
  add("reciprocal",
      "embedding_bag embedding_bag_backward mean mean_backward amax_backward amin_backward "
      "broadcasted_reduce broadcasted_reduce_backward softmax cgf_softmax cgf_softmax_backward")
      .steps([](auto& steps) { multiply_by_reciprocals(steps); });
  add("exp2", "softmax log_softmax log_softmax_backward cgf_softmax")
      .steps([]<class T>(Steps<T>& steps) {
        steps.exp = [](T x) { return std::exp2(x * std::numbers::log2e_v<T>); };
      });
  add("scaled-terms", "embedding_bag mean broadcasted_reduce cgf_softmax cgf_softmax_backward")
      .steps([](auto& steps) { scale_terms_first(steps); });
  add("welford", "cgf_softmax layer_norm layer_norm_backward").steps([](auto& steps) {
    steps.moments = welford_moments;
  });
  add("distributed", "softmax_backward").steps([]<class T>(Steps<T>& steps) {
    steps.softmax_gradient = [](T grad, T output, T total) {
      return output * grad - output * total;
    };
  });
}

// These rely on their claims, so they go wrong if they are handed anything else.
void add_narrow_kernels() {
  add("f32-only", "sum mean amax softmax softmax_backward embedding_bag")
      .claims({.dtypes = "f32"})
      .steps([]<class T>(Steps<T>& steps) {
        steps.load = [](Line from, T* to) {
          from.dtype = DType::F32;
          Steps<T>::plain().load(from, to);
        };
      });
  add("contiguous-only", "softmax log_softmax cgf_softmax")
      .claims({.contiguous_inputs = 1, .contiguous_outputs = 1})
      .before<Softmax>([](Softmax& op) {
        assume_contiguous(op.self);
        assume_contiguous(op.out);
      });
  add("aligned-only", "batch_index_select_dim0")
      .claims({.alignment = 16})
      .before<BatchIndexSelect>([](BatchIndexSelect& op) {
        for (const TensorView& view : {op.inputs, op.tables.indices, TensorView(op.out)}) {
          if (view.numel() > 0 && reinterpret_cast<std::uintptr_t>(view.data) % 16 != 0) {
            throw std::runtime_error("an operand is not 16-byte aligned");
          }
        }
      });
  add("plain-bags-only", "embedding_bag")
      .claims({.index_dtypes = "i64",
               .lacks = "padding_idx per_sample_weights",
               .required = "offsets",
               .num_outputs = 1})
      .before<EmbeddingBag>([](EmbeddingBag& op) {
        op.bags.padding_idx = -1;
        op.per_sample_weights.reset();
        op.bags.indices.dtype = op.bags.offsets.value().dtype = DType::I64;
      });
  add_pooling("first-output-only");
  add("declines-inner-dims", "softmax log_softmax").before<Softmax>([](Softmax& op) {
    if (wrap_dim(op.dim, op.self.rank()) < op.self.rank() - 1) throw Decline("not the last dim");
  });
}

const Registration kMethods(add_methods);
const Registration kNarrowKernels(add_narrow_kernels);

}  // namespace
}  // namespace assay::zoo
