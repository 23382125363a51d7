// Narrow accumulators, needless roundings and unstable formulas. faults.toml describes each.
#include <bit>
#include <numbers>

#include "kit/catalog.hpp"

namespace assay::zoo {
namespace {

template <class T>
T sum_in_data_type(const Steps<T>& s, Values<T> x) {
  T total = 0;
  for (const T v : x) total = s.narrowed(total + v);
  return total;
}

/// 2^k times a polynomial of degree 5, which is off by up to 3e-6: some 50 f32 roundings.
float fast_exp(float x) {
  if (!(x > -87 && x < 88)) return std::exp(x);
  const float k = std::round(x * std::numbers::log2e_v<float>);
  const float r = std::fma(-k, std::numbers::ln2_v<float>, x);
  const float series = 1 + r * (1 + r * (0.5F + r * (1.F / 6 + r * (1.F / 24 + r * (1.F / 120)))));
  return std::ldexp(series, static_cast<int>(k));
}

void add_accumulators() {
  add("sum-in-16-bits", "sum").steps([](auto& steps) { steps.sum = sum_in_data_type; });
  add("bag-backward-in-16-bits", "embedding_bag_backward").steps([](auto& steps) {
    steps.sum = sum_in_data_type;
  });
  add("batch-backward-in-16-bits", "batch_index_select_dim0_backward").steps([](auto& steps) {
    steps.sum = sum_in_data_type;
  });
  add("sum-partials-in-16-bits", "sum").steps([]<class T>(Steps<T>& steps) {
    steps.sum = [](const Steps<T>& s, Values<T> x) {
      constexpr std::size_t kBlock = 4096;
      T total = 0;
      for (std::size_t i = 0; i < x.size(); i += kBlock) {
        total += s.narrowed(s.plain().sum(s, x.subspan(i, std::min(kBlock, x.size() - i))));
      }
      return total;
    };
  });
  add_pooling("bag-mean-rounds-sum-first").steps([]<class T>(Steps<T>& steps) {
    steps.divide = [](const Steps<T>& s, T sum, Index count) { return s.narrowed(sum) / T(count); };
  });
  add("mean-backward-count-in-16-bits", "mean_backward").steps([]<class T>(Steps<T>& steps) {
    steps.divide = [](const Steps<T>& s, T grad, Index n) { return grad / s.narrowed(T(n)); };
  });
  add("softmax-backward-products-in-16-bits", "softmax_backward")
      .steps([]<class T>(Steps<T>& steps) {
        steps.dot = [](const Steps<T>& s, Values<T> a, Values<T> b) {
          T total = 0;
          for (std::size_t i = 0; i < a.size(); ++i) total += s.narrowed(a[i] * b[i]);
          return total;
        };
      });
  add("log-softmax-sum-in-16-bits", "log_softmax").steps([]<class T>(Steps<T>& steps) {
    steps.sum = [](const Steps<T>& s, Values<T> x) { return s.narrowed(s.plain().sum(s, x)); };
  });
  add("cgf-backward-mean-in-16-bits", "cgf_softmax_backward").steps([]<class T>(Steps<T>& steps) {
    steps.mean = [](const Steps<T>& s, Values<T> x) { return s.narrowed(s.plain().mean(s, x)); };
  });
  add("sum-of-i32-in-32-bits", "sum").steps([]<class T>(Steps<T>& steps) {
    steps.fold_integers = [](const Steps<T>& s, Reduction reduction, Values<Index> x) -> Index {
      const Index total = s.plain().fold_integers(s, reduction, x);
      return s.dtype == DType::I64 ? total : static_cast<std::int32_t>(total);
    };
  });
}

void add_conversions() {
  add("mean-truncates-to-bf16", "mean").steps([]<class T>(Steps<T>& steps) {
    steps.store = [](const T* from, Line to) {
      if (to.dtype != DType::BF16) return Steps<T>::plain().store(from, to);
      for (Index i = 0; i < to.size; ++i) {
        store_integer(DType::I16, to.at(i), std::bit_cast<std::uint32_t>(float(from[i])) >> 16);
      }
    };
  });
  add("sum-flushes-subnormals", "sum").steps([]<class T>(Steps<T>& steps) {
    steps.load = [](Line from, T* to) {
      Steps<T>::plain().load(from, to);
      for (T& v : std::span(to, from.size)) v = std::fpclassify(v) == FP_SUBNORMAL ? 0 : v;
    };
  });
  add("mean-f16-infinity-becomes-finite", "mean").steps([]<class T>(Steps<T>& steps) {
    steps.load = [](Line from, T* to) {
      Steps<T>::plain().load(from, to);
      if (from.dtype != DType::F16) return;
      // The result of rebiasing the exponent without a special case for infinity and NaN.
      for (T& v : std::span(to, from.size)) v = std::clamp<T>(v, -65536, 65536);
    };
  });
  add("amin-compares-i64-as-double", "amin").steps([]<class T>(Steps<T>& steps) {
    steps.fold_integers = [](const Steps<T>&, Reduction, Values<Index> x) {
      Index best = x[0];
      for (const Index v : x) best = double(v) < double(best) ? v : best;
      return best;
    };
  });
  add("mean-f64-reciprocal-in-float", "mean").steps([]<class T>(Steps<T>& steps) {
    steps.divide = [](const Steps<T>&, T sum, Index n) { return sum * (1 / float(n)); };
  });
  add("softmax-f64-exp-in-float", "softmax").steps([]<class T>(Steps<T>& steps) {
    steps.exp = [](T x) -> T { return std::exp(float(x)); };
  });
  add("sample-weights-f64-dot-in-float", "embedding_bag_per_sample_weights_backward")
      .steps([]<class T>(Steps<T>& steps) {
        steps.sum = [](const Steps<T>&, Values<T> x) -> T {
          float total = 0;
          for (const T v : x) total += float(v);
          return total;
        };
      });
}

void add_formulas() {
  add("softmax-fast-exp", "softmax").steps([]<class T>(Steps<T>& steps) {
    if constexpr (std::is_same_v<T, float>) steps.exp = fast_exp;
  });
  add("log-softmax-as-log-of-softmax", "log_softmax").steps([]<class T>(Steps<T>& steps) {
    steps.log_softmax = [](const Steps<T>& s, std::span<T> x) {
      s.softmax(s, x);
      for (T& v : x) v = std::log(v);
    };
  });
  add("log-softmax-adds-max-to-log", "log_softmax").steps([]<class T>(Steps<T>& steps) {
    steps.log_softmax = [](const Steps<T>& s, std::span<T> x) {
      const auto [max, total] = s.normalizer(s, x);
      const T log_sum_exp = max + std::log(total);
      for (T& v : x) v -= log_sum_exp;
    };
  });
  add("cgf-one-pass-variance", "cgf_softmax").steps([]<class T>(Steps<T>& steps) {
    steps.moments = [](const Steps<T>& s, Values<T> x) {
      const T mean = s.mean(s, x);
      const T variance = s.dot(s, x, x) / T(x.size()) - mean * mean;
      // Squares that overflow are dealt with, which leaves only the cancellation to be found.
      if (!std::isfinite(variance)) return s.plain().moments(s, x);
      return Moments<T>{mean, std::max<T>(variance, 0)};
    };
  });
  add("cgf-sample-variance", "cgf_softmax").steps([]<class T>(Steps<T>& steps) {
    steps.moments = [](const Steps<T>& s, Values<T> x) {
      const auto [mean, variance] = s.plain().moments(s, x);
      const T n = x.size();
      return Moments<T>{mean, variance * n / std::max<T>(n - 1, 1)};
    };
  });
}

const Registration kAccumulators(add_accumulators);
const Registration kConversions(add_conversions);
const Registration kFormulas(add_formulas);

}  // namespace
}  // namespace assay::zoo
