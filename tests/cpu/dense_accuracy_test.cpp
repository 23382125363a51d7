// Worst cases of the dense kernels that random inputs seldom reach.

#include <gtest/gtest.h>
#include <omp.h>

#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "assay/cpu.hpp"
#include "assay/float16.hpp"
#include "tests/cpu/tunings.hpp"

namespace assay {
namespace {

template <class R>
constexpr DType kDType = sizeof(R) == 4 ? DType::F32 : DType::F64;

template <class R>
OutputView view_of(std::vector<R>& values, const Dims& sizes) {
  return contiguous_view(values.data(), kDType<R>, sizes);
}

template <class R>
long double ulps_apart(R got, long double exact) {
  using Limits = std::numeric_limits<R>;
  if (got == static_cast<R>(exact)) return 0;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return std::abs(got - exact) / std::ldexp(1.0L, exponent - Limits::digits + 1);
}

class DenseKernels : public ::testing::TestWithParam<std::string> {
  void SetUp() override { cpu::use_target(GetParam()); }
  void TearDown() override { cpu::use_target(""); }
};

/// The gradient of log_softmax is g - exp(y) * sum(g), which is exp(y) at the 0 of g = [0, -1].
template <class R>
void expect_accurate_exp(R low, R high) {
  constexpr std::int64_t kCount = 20011;
  std::vector<R> y(2 * kCount);
  std::vector<R> grad(2 * kCount);
  std::vector<R> out(2 * kCount);
  for (std::int64_t i = 0; i < kCount; ++i) {
    y[i] = low + (high - low) * i / kCount;
    grad[kCount + i] = -1;
  }
  const Dims sizes{2, kCount};
  cpu::run(SoftmaxBackward{
      SoftmaxKind::Log, view_of(grad, sizes), view_of(y, sizes), {}, 0, view_of(out, sizes)});
  for (std::int64_t i = 0; i < kCount; ++i) {
    ASSERT_LE(ulps_apart(out[i], std::exp(static_cast<long double>(y[i]))), 3) << y[i];
  }
}

TEST_P(DenseKernels, ExpIsWithinThreeUlpFromUnderflowToOverflow) {
  expect_accurate_exp<float>(-120, 100);
  expect_accurate_exp<double>(-800, 720);
}

TEST_P(DenseKernels, SoftmaxUnderflowsGradually) {
  std::vector<float> x{0, -100, -104, -1e30F};
  std::vector<float> y(4);
  cpu::run(Softmax{SoftmaxKind::Plain, view_of(x, {4}), 0, view_of(y, {4})});
  EXPECT_EQ(y, (std::vector<float>{1, 3.8e-44F, 0, 0}));
}

TEST_P(DenseKernels, AMillionEqualTermsSumWithinTheStrictBound) {
  constexpr std::int64_t kCount = 1 << 20;
  std::vector<float> x(16, 0.1F);
  std::vector<float> sums(16);
  for (const std::int64_t width : {1, 16}) {
    const TensorView self{x.data(), DType::F32, {kCount, width}, {0, 1}};
    cpu::run(Reduce{Reduction::Sum, self, {0}, false, view_of(sums, {width})});
    EXPECT_NEAR(sums[0] / (kCount * double{0.1F}), 1, (128 + 20) * 0x1p-24);
  }
}

TEST_P(DenseKernels, WholeRowsAndWideColumnsSumWithinTheStrictBound) {
  std::vector<float> x(1 << 18, 0.1F);
  std::vector<float> sums(1100);
  for (const auto& [sizes, dim] :
       {std::pair{Dims{5, 1 << 18}, 1}, std::pair{Dims{4096, 1100}, 0}}) {
    const TensorView self{x.data(), DType::F32, sizes, {0, 1}};
    cpu::run(Reduce{Reduction::Sum, self, {dim}, false, view_of(sums, {sizes[1 - dim]})});
    for (const float sum : {sums[0], sums[sizes[1 - dim] - 1]}) {
      EXPECT_NEAR(sum / (sizes[dim] * double{0.1F}), 1, 128 * 0x1p-24) << dim;
    }
  }
}

// Unlike those of the random trials, these sums round, so their order shows.
TEST_P(DenseKernels, RoundedSumsHaveTheSameBitsForAnyThreadCount) {
  std::vector<float> x(1 << 20);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = 1 / static_cast<float>(1 + i * 7919 % 1009);
  for (const Dims& sizes : {Dims{13, 50257}, Dims{1, 600, 1100}, Dims{3, 100, 3000},
                            Dims{1, 30, 33000}, Dims{1, 70, 8000}, Dims{4000, 50}}) {
    const auto results_on = [&](int threads) {
      omp_set_num_threads(threads);
      const Dims reduced = reduced_sizes(sizes, dim_mask({1}, sizes.size()), false);
      std::vector<float> sums(product(reduced)), spread(product(sizes)), grad(product(sizes));
      const TensorView self = view_of(x, sizes);
      cpu::run(Reduce{Reduction::Sum, self, {1}, false, view_of(sums, reduced)});
      cpu::run(BroadcastedReduce{self, 1, Reduction::Mean, view_of(spread, sizes)});
      // Where this streams depends on the thread count, and the loop for short rows does not.
      const testing::UsingTuning tuning(threads == 1 ? testing::kCachedTuning
                                                     : testing::kStreamingTuning);
      cpu::run(SoftmaxBackward{SoftmaxKind::Plain, self, self, {}, 1, view_of(grad, sizes)});
      return std::array{sums, spread, grad};
    };
    const auto expected = results_on(1);
    for (const int threads : {2, 5})
      EXPECT_TRUE(results_on(threads) == expected) << to_string(sizes);
  }
}

// These slices outgrow the cache, so they take the online form, with tiles that are all -inf.
TEST_P(DenseKernels, LongMaskedSoftmaxIsRightForAnyThreadCount) {
  constexpr std::int64_t kCount = 400000;
  std::vector<float> x(kCount, -HUGE_VALF);
  for (std::int64_t i = kCount / 2; i < kCount; ++i) x[i] = 1000 + (i % 997 + i) / 65536.0F;
  for (const std::int64_t width : {1, 40}) {
    const Dims sizes{kCount / width, width};
    std::vector<float> y(kCount);
    std::vector<float> again(kCount);
    omp_set_num_threads(1);
    cpu::run(Softmax{SoftmaxKind::Plain, view_of(x, sizes), 0, view_of(y, sizes)});
    omp_set_num_threads(3);
    cpu::run(Softmax{SoftmaxKind::Plain, view_of(x, sizes), 0, view_of(again, sizes)});
    EXPECT_TRUE(y == again);
    double sum = 0;
    for (std::int64_t i = 0; i < kCount; i += width) sum += std::exp(x[i] - 1000.0);
    for (std::int64_t i = 0; i < kCount; i += 7 * width) {
      ASSERT_LE(ulps_apart(y[i], std::exp(x[i] - 1000.0) / sum), 16) << i;
    }
  }
}

// Most of the variance lies between the tiles here, and none of them alone would find it.
TEST_P(DenseKernels, LongCgfSoftmaxMergesTheMomentsOfItsTiles) {
  constexpr std::int64_t kCount = 400000;
  std::vector<float> x(kCount);
  for (std::int64_t i = 0; i < kCount; ++i) x[i] = 3.0F * i / kCount + i % 7 / 16.0F;
  for (const std::int64_t width : {1, 40}) {
    const std::int64_t length = kCount / width;
    std::vector<float> y(kCount);
    cpu::run(
        Softmax{SoftmaxKind::Cgf, view_of(x, {length, width}), 0, view_of(y, {length, width})});
    double mean = 0, variance = 0;
    for (std::int64_t i = width - 1; i < kCount; i += width) mean += x[i] / double(length);
    for (std::int64_t i = width - 1; i < kCount; i += width) {
      variance += (x[i] - mean) * (x[i] - mean) / length;
    }
    for (std::int64_t i = width - 1; i < kCount; i += 7 * width) {
      ASSERT_LE(ulps_apart(y[i], std::exp(x[i] - mean - variance / 2) / length), 48) << i;
    }
  }
}

// The sums of neighbours are ties, and those of more distant numbers lie on either side of ties.
TEST_P(DenseKernels, Bf16ResultsRoundToNearestEven) {
  constexpr std::int64_t kCount = 1 << 16;
  for (const std::int64_t distance : {0, 1, 129, 1000}) {
    std::vector<std::uint16_t> x(2 * kCount);
    std::vector<std::uint16_t> out(2 * kCount);
    for (std::int64_t i = 0; i < kCount; ++i) {
      x[i] = i;
      x[kCount + i] = i - distance;
    }
    cpu::run(BroadcastedReduce{contiguous_view(x.data(), DType::BF16, {2, kCount}), 0,
                               Reduction::Sum,
                               contiguous_view(out.data(), DType::BF16, {2, kCount})});
    for (std::int64_t i = 0; i < kCount; ++i) {
      const float sum = 0 + from_bf16_bits(x[i]) + from_bf16_bits(x[kCount + i]);
      ASSERT_TRUE(std::isnan(sum) ? std::isnan(from_bf16_bits(out[i]))
                                  : out[i] == to_bf16_bits(sum))
          << x[i] << " + " << x[kCount + i];
    }
  }
}

TEST_P(DenseKernels, OneNaNAnywhereSpoilsTheWholeSlice) {
  for (const Dims& sizes : {Dims{5, 83}, Dims{83, 5}, Dims{1, 83}, Dims{19, 7}}) {
    for (const auto reduction : {Reduction::Prod, Reduction::Max, Reduction::Min}) {
      for (std::int64_t at = 0; at < product(sizes); ++at) {
        std::vector<float> x(product(sizes), 1);
        std::vector<float> out(x.size());
        x[at] = std::nanf("");
        cpu::run(BroadcastedReduce{view_of(x, sizes), 1, reduction, view_of(out, sizes)});
        ASSERT_TRUE(std::isnan(out[at - at % sizes[1]])) << name_of(reduction) << " " << at;
      }
    }
  }
}

std::vector<float> product_gradient(std::vector<float> x) {
  const Dims sizes{static_cast<std::int64_t>(x.size())};
  std::vector<float> grad(x.size());
  std::vector<float> out(x.size());
  grad[0] = 1;
  cpu::run(BroadcastedReduceBackward{view_of(grad, sizes), view_of(x, sizes), 0, Reduction::Prod,
                                     view_of(out, sizes)});
  return out;
}

TEST_P(DenseKernels, ProductGradientDoesNotDependOnTheWholeProductBeingFinite) {
  using Floats = std::vector<float>;
  EXPECT_EQ(product_gradient({3, 0, -5}), (Floats{0, -15, 0}));
  EXPECT_EQ(product_gradient({3, 0, 0}), (Floats{0, 0, 0}));
  EXPECT_EQ(product_gradient({0x3p-100F, 0x5p-100F}), (Floats{0x5p-100F, 0x3p-100F}));
  EXPECT_EQ(product_gradient({0x3p100F, 0x5p100F}), (Floats{0x5p100F, 0x3p100F}));
  EXPECT_EQ(product_gradient({0x3p-149F, 0.25F}), (Floats{0.25F, 0x3p-149F}));
  EXPECT_EQ(product_gradient({0x3p-149F, 0x1p100F}), (Floats{0x1p100F, 0x3p-149F}));
  EXPECT_EQ(product_gradient({HUGE_VALF, -2, 3}), (Floats{-6, HUGE_VALF, -HUGE_VALF}));
  EXPECT_EQ(product_gradient({std::nanf(""), -2, 3})[0], -6);
}

INSTANTIATE_TEST_SUITE_P(, DenseKernels, ::testing::ValuesIn(cpu::targets()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace assay
