// Faults of rms_norm, layer_norm and their gradients. faults.toml describes each.
#include "kit/catalog.hpp"

namespace assay::zoo {
namespace {

void add_formulas() {
  add("rms-norm-eps-outside-root", "rms_norm").steps([]<class T>(Steps<T>& steps) {
    steps.inverse_deviation = [](T variance, T eps) { return 1 / (std::sqrt(variance) + eps); };
  });
  add("layer-norm-unbiased-variance", "layer_norm").steps([]<class T>(Steps<T>& steps) {
    steps.moments = [](const Steps<T>& s, Values<T> x) {
      const auto [mean, variance] = s.plain().moments(s, x);
      return Moments<T>{mean, variance * T(x.size()) / std::max<T>(T(x.size()) - 1, 1)};
    };
  });
  add("layer-norm-variance-cancels", "layer_norm").steps([]<class T>(Steps<T>& steps) {
    steps.moments = [](const Steps<T>& s, Values<T> x) {
      const T mean = s.mean(s, x);
      return Moments<T>{mean, std::max<T>(s.dot(s, x, x) / T(x.size()) - mean * mean, 0)};
    };
  });
  add("layer-norm-bias-needs-weight", "layer_norm").before<Norm>([](Norm& op) {
    if (!op.weight) op.bias.reset();
  });
  add("rms-norm-backward-default-eps", "rms_norm_backward")
      .before<NormBackward>([](NormBackward& op) { op.eps = default_eps(op.kind); });
}

void add_loops() {
  add("rms-norm-weight-assumed-dense", "rms_norm").before<Norm>([](Norm& op) {
    if (op.weight && op.weight->strides[0] > 1) op.weight->strides[0] = 1;
  });
  add("rms-norm-tail-left-out", "rms_norm").steps([]<class T>(Steps<T>& steps) {
    steps.dot = [](const Steps<T>& s, Values<T> a, Values<T> b) {
      const std::size_t count = a.size() < 16 ? a.size() : a.size() / 16 * 16;
      return s.plain().dot(s, a.first(count), b.first(count));
    };
  });
  add("layer-norm-backward-in-16-bits", "layer_norm_backward").steps([]<class T>(Steps<T>& steps) {
    steps.sum = [](const Steps<T>& s, Values<T> x) {
      T total = 0;
      for (const T v : x) total = s.narrowed(total + v);
      return total;
    };
  });
}

const Registration kNormFormulas(add_formulas);
const Registration kNormLoops(add_loops);

}  // namespace
}  // namespace assay::zoo
