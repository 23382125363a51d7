// Wrong start values, and mishandled NaN, infinities, ties and signed zeros. faults.toml describes
// each.
#include "kit/catalog.hpp"

namespace assay::zoo {
namespace {

constexpr std::size_t kLanes = 8;

/// As with fmax and fmin, a NaN never wins.
template <class T>
T extremum_from(T start, Values<T> x, bool max) {
  if (std::isnan(start)) return start;
  for (const T v : x) start = (max ? v > start : v < start) ? v : start;
  return start;
}

/// The right extremum of `x` and `start`.
template <class T>
T extremum_with(T start, Values<T> x, bool max) {
  return extremum_from(Steps<T>::plain().extremum(x, max), Values<T>(&start, 1), max);
}

/// While the maximum is still -inf, x - max is NaN.
template <std::size_t kBlock, class T>
Normalizer<T> unguarded_online_normalizer(const Steps<T>& s, Values<T> x) {
  Normalizer<T> seen{-kInfinity<T>, 0};
  for (std::size_t begin = 0; begin < x.size(); begin += kBlock) {
    const Values<T> block = x.subspan(begin, std::min(kBlock, x.size() - begin));
    const T max = extremum_with(seen.max, block, true);
    seen = {max, seen.sum * s.exp(seen.max - max)};
    for (const T v : block) seen.sum += s.exp(v - max);
  }
  return seen;
}

void add_reductions() {
  add("amax-starts-at-zero", "amax").steps([]<class T>(Steps<T>& steps) {
    steps.extremum = [](Values<T> x, bool max) { return extremum_with<T>(0, x, max); };
  });
  add("amin-starts-at-largest-finite", "amin").steps([]<class T>(Steps<T>& steps) {
    steps.extremum = [](Values<T> x, bool max) {
      return extremum_with(std::numeric_limits<T>::max(), x, max);
    };
  });
  add("amax-tail-drops-nan", "amax").steps([]<class T>(Steps<T>& steps) {
    steps.extremum = [](Values<T> x, bool max) {
      const std::size_t body = x.size() < 2 * kLanes ? x.size() : x.size() / kLanes * kLanes;
      return extremum_from(Steps<T>::plain().extremum(x.first(body), max), x.subspan(body), max);
    };
  });
  add("amin-unrolled-vector-drops-nan", "amin").steps([]<class T>(Steps<T>& steps) {
    steps.extremum = [](Values<T> x, bool max) {
      const std::size_t body = x.size() / (4 * kLanes) * (4 * kLanes);
      for (std::size_t i = 0; i < x.size(); ++i) {
        const bool in_fourth_vector = i < body && i / kLanes % 4 == 3;
        if (std::isnan(x[i]) && !in_fourth_vector) return x[i];
      }
      return extremum_from(kInfinity<T>, x, max);
    };
  });
  add("extremum-tail-padded-with-zeros", "broadcasted_reduce").steps([]<class T>(Steps<T>& steps) {
    steps.extremum = [](Values<T> x, bool max) {
      const bool padded = x.size() > kLanes && x.size() % kLanes != 0;
      return extremum_with<T>(padded ? 0 : x[0], x, max);
    };
  });
  add("product-stops-at-zero", "broadcasted_reduce").steps([]<class T>(Steps<T>& steps) {
    steps.product = [](Values<T> x) {
      T total = 1;
      for (std::size_t i = 0; i < x.size() && total != 0; ++i) total *= x[i];
      return total;
    };
  });
  add("sum-starts-at-first-term", "sum").steps([]<class T>(Steps<T>& steps) {
    steps.sum = [](const Steps<T>&, Values<T> x) {
      T total = x.empty() ? 0 : x[0];
      for (std::size_t i = 1; i < x.size(); ++i) total += x[i];
      return total;
    };
  });
  add("kahan-turns-infinity-to-nan", "sum").steps([]<class T>(Steps<T>& steps) {
    steps.sum = [](const Steps<T>&, Values<T> x) {
      T total = 0;
      T lost = 0;
      for (const T v : x) {
        const T before = total;
        total += v + lost;
        lost = (v + lost) - (total - before);
      }
      return total;
    };
  });
  add_pooling("bag-skips-zero-weights").steps([]<class T>(Steps<T>& steps) {
    steps.dot = [](const Steps<T>&, Values<T> scales, Values<T> x) {
      T total = 0;
      for (std::size_t i = 0; i < x.size(); ++i) total += scales[i] == 0 ? 0 : scales[i] * x[i];
      return total;
    };
  });
  add_pooling("bag-max-propagates-nan").steps([]<class T>(Steps<T>& steps) {
    steps.winner = [](Values<T> x) -> Index {
      const auto nan = std::find_if(x.begin(), x.end(), [](T v) { return std::isnan(v); });
      return nan == x.end() ? Steps<T>::plain().winner(x) : nan - x.begin();
    };
  });
}

void add_softmaxes() {
  add("softmax-without-max", "softmax").steps([]<class T>(Steps<T>& steps) {
    steps.extremum = [](Values<T>, bool) { return T(0); };
  });
  add("log-softmax-max-starts-at-mask", "log_softmax").steps([]<class T>(Steps<T>& steps) {
    steps.extremum = [](Values<T> x, bool max) { return extremum_with<T>(-1e4, x, max); };
  });
  add("online-softmax-leading-infinity", "softmax").steps([](auto& steps) {
    steps.normalizer = unguarded_online_normalizer<1>;
  });
  add("blocked-softmax-masked-first-block", "softmax").steps([](auto& steps) {
    steps.normalizer = unguarded_online_normalizer<256>;
  });
  add("softmax-swallows-nan", "softmax").steps([]<class T>(Steps<T>& steps) {
    steps.extremum = [](Values<T> x, bool max) { return extremum_from(-kInfinity<T>, x, max); };
    steps.exp = [](T x) { return x > -800 ? std::exp(x) : 0; };
  });
  add("softmax-clamps-exponent", "softmax").steps([]<class T>(Steps<T>& steps) {
    steps.exp = [](T x) { return std::exp(std::max<T>(x, sizeof(T) == 4 ? -87 : -708)); };
  });
  add("softmax-zeroes-masked-rows", "softmax").steps([]<class T>(Steps<T>& steps) {
    steps.softmax = [](const Steps<T>& s, std::span<T> x) {
      if (s.extremum(x, true) == -kInfinity<T>) return std::fill(x.begin(), x.end(), T(0));
      s.plain().softmax(s, x);
    };
  });
}

void add_ties() {
  add("bag-max-last-tie-wins", "embedding_bag").steps([]<class T>(Steps<T>& steps) {
    steps.winner = [](Values<T> x) {
      Index best = 0;
      for (Index i = 1; i < std::ssize(x); ++i) best = x[i] >= x[best] ? i : best;
      return best;
    };
  });
  add("amax-backward-ties-not-split", "amax_backward").steps([]<class T>(Steps<T>& steps) {
    steps.divide = [](const Steps<T>&, T grad, Index ties) { return grad / T(ties > 0); };
  });
  add("amin-backward-hides-nan", "amin_backward").steps([]<class T>(Steps<T>& steps) {
    steps.share_among_ties = [](const Steps<T>&, T grad, T extremum, std::span<T> x) {
      const T share = grad / T(std::count(x.begin(), x.end(), extremum));
      for (T& v : x) v = v == extremum ? share : 0;
    };
  });
  add("amin-backward-zeros-do-not-tie", "amin_backward").steps([]<class T>(Steps<T>& steps) {
    steps.share_among_ties = [](const Steps<T>& s, T grad, T extremum, std::span<T> x) {
      for (T& v : x) v = T(v == extremum && std::signbit(v) == std::signbit(extremum));
      s.plain().share_among_ties(s, grad, 1, x);
    };
  });
}

const Registration kReductions(add_reductions);
const Registration kSoftmaxes(add_softmaxes);
const Registration kTies(add_ties);

}  // namespace
}  // namespace assay::zoo
