#include "tests/cpu/trial.hpp"

#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <limits>
#include <numeric>

#include "assay/elements.hpp"
#include "tests/cpu/tunings.hpp"

namespace assay::testing {
namespace {

/// A huge number in every dtype, so that a stray read shows in the result.
constexpr unsigned char kPoison = 0x7B;

/// How far apart neighbouring floats of `dtype` are near `value`.
double spacing(DType dtype, double value) {
  const auto at = [&](int fraction_bits, int lowest_exponent) {
    return std::ldexp(1.0, std::max(std::ilogb(value), lowest_exponent) - fraction_bits);
  };
  switch (dtype) {
    case DType::F16: return at(10, -14);
    case DType::BF16: return at(7, -126);
    case DType::F32: return at(23, -126);
    default: return at(52, -1022);
  }
}

bool agrees(DType dtype, const void* expected, const void* got, double roundings, double scale) {
  if (!is_float(dtype)) return load_integer(dtype, expected) == load_integer(dtype, got);
  const double a = load_real(dtype, expected);
  const double b = load_real(dtype, got);
  if (std::isnan(a)) return std::isnan(b);
  if (std::isinf(a) || roundings == 0) return a == b;
  const double unit = dtype == DType::F64 ? 0x1p-53 : 0x1p-24;
  return std::abs(a - b) <= spacing(dtype, a) + roundings * unit * std::max(std::abs(a), scale);
}

/// A log then shows what was tested, which matters under emulation.
class ListTargets : public ::testing::Environment {
  void SetUp() override {
    std::cout << "Targets:";
    for (const std::string& target : cpu::targets()) std::cout << ' ' << target;
    std::cout << '\n';
  }
};

[[maybe_unused]] const auto* const kListsTargets =
    ::testing::AddGlobalTestEnvironment(new ListTargets);

}  // namespace

std::int64_t Trial::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
}

OutputView Trial::allocate(const TensorType& type, bool is_input, bool may_broadcast) {
  const bool plain = plain_layouts_ || one_in(3);
  std::vector<int> order(type.sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (!plain && !order.empty()) std::swap(order[0], order[between(0, order.size() - 1)]);

  Dims strides = type.sizes;
  std::int64_t span = 1;
  std::int64_t first = between(0, 16);
  for (const int d : order) {
    const std::int64_t size = std::max<std::int64_t>(type.sizes[d], 1);
    strides[d] = plain || !one_in(4) ? span : span + between(1, 2);
    span = strides[d] * size;
    if (plain || !is_input) continue;
    if (one_in(4)) {
      first += strides[d] * (size - 1);
      strides[d] = -strides[d];
    } else if (may_broadcast && one_in(8)) {
      strides[d] = 0;
    }
  }
  Bytes& memory = memory_.emplace_back((span + 32) * size_of(type.dtype), kPoison);
  description_ +=
      " " + std::string(name_of(type.dtype)) + to_string(type.sizes) + to_string(strides);
  return {memory.data() + first * size_of(type.dtype), type.dtype, type.sizes, strides};
}

TensorView Trial::input(const TensorType& type, const std::function<double()>& value,
                        bool may_broadcast) {
  const OutputView view = allocate(type, true, may_broadcast);
  for (std::int64_t i = 0, n = view.numel(); i < n; ++i) {
    if (is_float(type.dtype)) {
      set_real(view, i, value());
    } else {
      set_integer(view, i, static_cast<std::int64_t>(value()));
    }
  }
  return view;
}

TensorView Trial::input(const TensorType& type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::int64_t highest = pick({-1, 8, 8});
  const std::int64_t rarity = 1 + product(type.sizes) / between(1, 8);
  return input(type, [&]() -> double {
    if (!is_float(type.dtype)) return between(-300, 300);
    if (!finite_ && one_in(rarity)) return pick({kInfinity, -kInfinity, -kInfinity, std::nan("")});
    return between(-8, highest) / 4.0;
  });
}

TensorView Trial::indices(const std::vector<std::int64_t>& values) {
  auto next = values.begin();
  return input(
      {pick({DType::I32, DType::I64}), {std::ssize(values)}}, [&] { return *next++; }, false);
}

OutputView Trial::output(const TensorType& type) {
  const OutputView view = allocate(type, false, false);
  outputs_.push_back({view, &memory_.back()});
  return view;
}

OutputView Trial::in_place(const TensorView& first) {
  const OutputView view = output(first.type());
  outputs_.back().first = first;
  return view;
}

std::vector<Trial::Bytes> Trial::outputs_of(const std::function<void()>& run) {
  for (const Output& output : outputs_) {
    if (!output.first) continue;
    for (std::int64_t i = 0, n = output.view.numel(); i < n; ++i)
      set_real(output.view, i, real_at(*output.first, i));
  }
  run();
  return take_outputs();
}

std::vector<Trial::Bytes> Trial::take_outputs() {
  std::vector<Bytes> packed;
  for (const auto& [view, memory, first] : outputs_) {
    const std::int64_t size = size_of(view.dtype);
    unsigned char* to = packed.emplace_back(view.numel() * size).data();
    for (std::int64_t i = 0, n = view.numel(); i < n; ++i) {
      void* element = element_address(view, i);
      std::memcpy(to + i * size, element, size);
      std::memset(element, kPoison, size);
    }
    EXPECT_TRUE(*memory == Bytes(memory->size(), kPoison)) << "wrote between the elements";
  }
  return packed;
}

void Trial::compare(const std::function<void()>& reference, const std::function<void()>& kernel,
                    double roundings, double scale) {
  SCOPED_TRACE(description_);
  const std::vector<Bytes> expected = outputs_of(reference);
  for (const std::string& target : cpu::targets()) {
    SCOPED_TRACE(target);
    cpu::use_target(target);
    omp_set_num_threads(1);
    const std::vector<Bytes> got = outputs_of(kernel);
    for (std::size_t k = 0; k < got.size(); ++k) {
      const DType dtype = outputs_[k].view.dtype;
      for (std::size_t at = 0; at < got[k].size(); at += size_of(dtype)) {
        if (agrees(dtype, &expected[k][at], &got[k][at], roundings, scale)) continue;
        FAIL() << "output " << k << ", element " << at / size_of(dtype) << ": expected "
               << load_real(dtype, &expected[k][at]) << ", got " << load_real(dtype, &got[k][at]);
      }
    }
    for (const auto& [threads, tuning] :
         {std::pair{3, &kStreamingTuning}, std::pair{2, &kPrefetchingTuning}}) {
      omp_set_num_threads(threads);
      const UsingTuning other(*tuning);
      ASSERT_TRUE(outputs_of(kernel) == got)
          << "the bits differ on " << threads << " threads, with a tuning that " << tuning->name;
    }
  }
  cpu::use_target("");
}

void run_trials(int count, const std::function<void(Trial&)>& body) {
  const std::uint64_t seed = GTEST_FLAG_GET(random_seed);
  if (const char* const most = std::getenv("ASSAY_MOST_TRIALS"))
    count = std::clamp(std::stoi(most), 1, count);
  for (int i = 0; i < count && !::testing::Test::HasFailure(); ++i) {
    SCOPED_TRACE("trial " + std::to_string(i));
    Trial trial(seed << 32 | i);
    body(trial);
  }
}

}  // namespace assay::testing
