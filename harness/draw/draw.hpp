#pragma once

#include <rapidcheck/Random.h>

#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace assay {

/// Draws the random choices of one case from RapidCheck's generator, whose stream is the same on
/// every platform.
///
/// A case is drawn whole and shrunk whole. Chained `rc::gen` draws would regenerate everything
/// after the choice being shrunk, and lose the failure.
class Draw {
 public:
  explicit Draw(const rc::Random& random) : random_(random) {}

  /// Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low +
           static_cast<std::int64_t>(random_.next() % static_cast<std::uint64_t>(high - low + 1));
  }

  bool percent(int chance) { return between(0, 99) < chance; }

  /// A seed for a value pattern, short enough to read.
  double seed() { return static_cast<double>(between(0, 99999)); }

  template <class Range>
  auto one_of(const Range& choices) {
    return *std::next(std::begin(choices), between(0, std::ssize(choices) - 1));
  }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return one_of<std::initializer_list<T>>(choices);
  }

  /// A random index into `weights`, with probability proportional to the weight.
  int weighted(std::initializer_list<int> weights) {
    int total = 0;
    for (const int weight : weights) total += weight;
    std::int64_t left = between(0, total - 1);
    int position = 0;
    for (const int weight : weights) {
      left -= weight;
      if (left < 0) break;
      ++position;
    }
    return position;
  }

  template <class Range>
  void shuffle(Range& range) {
    for (std::int64_t i = std::ssize(range) - 1; i > 0; --i)
      std::swap(range[i], range[between(0, i)]);
  }

 private:
  rc::Random random_;
};

}  // namespace assay
