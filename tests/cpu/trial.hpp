#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "assay/cpu.hpp"
#include "assay/reference.hpp"

// Compares the CPU kernels with reference/ and needs no LibTorch, so it also runs under emulation.
// Unlike the fuzzer, it gives inputs negative strides.
namespace assay::testing {

/// One random call of an op. It owns the operands, and gives each a random layout.
class Trial {
 public:
  explicit Trial(std::uint64_t seed) : random_(seed) {}

  /// From `low` to `high`, both included.
  std::int64_t between(std::int64_t low, std::int64_t high);
  bool one_in(std::int64_t n) { return between(1, n) == 1; }

  template <class Choices>
  auto pick(const Choices& choices) {
    return *(choices.begin() + between(0, choices.size() - 1));
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return pick<std::initializer_list<T>>(choices);
  }

  void use_plain_layouts() { plain_layouts_ = true; }

  /// `value` is called for each element, in row-major order. Without `may_broadcast`, each element
  /// keeps the value that it was given.
  TensorView input(const TensorType& type, const std::function<double()>& value,
                   bool may_broadcast = true);
  /// Small multiples of 1/4, whose sums are exact. Now and then some are infinite or NaN.
  TensorView input(const TensorType& type);
  /// A list of these numbers, in i32 or i64.
  TensorView indices(const std::vector<std::int64_t>& values);
  OutputView output(const TensorType& type);
  /// An operand that is read and written. Each run starts from the values of `first`.
  OutputView in_place(const TensorView& first);

  /// Runs `op` on every target, at three thread counts and tunings that must give the same bits.
  /// Floats may be `roundings` f32 (or f64) roundings of a number of size `scale` off, beside their
  /// own rounding.
  template <class Op>
  void check(const Op& op, double roundings = 0, double scale = 0) {
    compare([&] { reference::run(op); }, [&] { cpu::run(op); }, roundings, scale);
  }

 private:
  using Bytes = std::vector<unsigned char>;

  struct Output {
    OutputView view;
    Bytes* memory;
    std::optional<TensorView> first;
  };

  OutputView allocate(const TensorType& type, bool is_input, bool may_broadcast);
  std::vector<Bytes> outputs_of(const std::function<void()>& run);
  /// Each output's elements, packed. Checks that nothing between them was written, and resets them.
  std::vector<Bytes> take_outputs();
  void compare(const std::function<void()>& reference, const std::function<void()>& kernel,
               double roundings, double scale);

  std::mt19937_64 random_;
  bool plain_layouts_ = one_in(2);
  bool finite_ = !one_in(4);
  std::deque<Bytes> memory_;
  std::vector<Output> outputs_;
  std::string description_;
};

/// Calls `body` with `count` trials, up to the first failure. --gtest_random_seed gives others.
/// ASSAY_MOST_TRIALS limits the count, for a slow emulator.
void run_trials(int count, const std::function<void(Trial&)>& body);

}  // namespace assay::testing
