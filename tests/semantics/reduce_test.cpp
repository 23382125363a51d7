#include "tests/semantics/kernels.hpp"

namespace assay::test {
namespace {

using enum DType;
using enum Reduction;

constexpr std::array kReductions{Sum, Mean, Max, Min};

TEST_P(FloatKernels, ReduceReadsDimListsAsPyTorchDoes) {
  const Tensor x = floats({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(holds(run(Reduce{Sum, x, {}}), {21}));
  EXPECT_TRUE(holds(run(Reduce{Mean, x, {-1}}), {2, 5}));
  EXPECT_TRUE(holds(run(Reduce{Max, x, {-2}}), {4, 5, 6}));
  EXPECT_TRUE(holds(run(Reduce{Min, x, {1, 0}}), {1}));
  EXPECT_EQ(run(Reduce{Sum, x, {}}).type().sizes, Dims{});
  EXPECT_EQ(run(Reduce{Sum, x, {}, true}).type().sizes, (Dims{1, 1}));
  EXPECT_EQ(run(Reduce{Sum, x, {0}, true}).type().sizes, (Dims{1, 3}));
}

TEST_P(FloatKernels, ReduceLeavesAScalarAScalar) {
  for (const Reduction reduction : kReductions) {
    for (const Dims& dim : {Dims{}, Dims{0}, Dims{-1}}) {
      const Tensor result = run(Reduce{reduction, floats({}, {-7}), dim, true});
      EXPECT_EQ(result.type().sizes, Dims{});
      EXPECT_TRUE(holds(result, {-7}));
    }
  }
}

TEST_P(FloatKernels, ReduceOfEmptyTensors) {
  const Tensor x = floats({2, 0}, {});
  EXPECT_TRUE(holds(run(Reduce{Sum, x, {-1}}), {0, 0}));
  EXPECT_TRUE(holds(run(Reduce{Mean, x, {-1}}), {kNaN, kNaN}));
  for (const Reduction reduction : kReductions)
    EXPECT_TRUE(holds(run(Reduce{reduction, x, {0}}), {}));
  EXPECT_TRUE(holds(run(BroadcastedReduce{x, -1, Max}), {}));
}

TEST_P(FloatKernels, ExtremaStartFromATrueIdentity) {
  for (const std::int64_t n : kLengths) {
    for (const double value : {-kInf, -3.0, 3.0, kInf}) {
      const Tensor x = filled(dtype(), {n, 3}, value);
      for (const Reduction reduction : {Max, Min}) {
        EXPECT_TRUE(holds(run(Reduce{reduction, x, {}}), {value}));
        EXPECT_TRUE(holds(run(Reduce{reduction, x, {0}}), Values(3, value)));
        EXPECT_TRUE(holds(run(BroadcastedReduce{x, 0, reduction}), Values(3 * n, value)));
      }
    }
  }
}

TEST_P(FloatKernels, ReducePropagatesANaNFromAnyPosition) {
  for (const std::int64_t n : {1, 2, 7, 17, 67}) {
    // NaN on the diagonal gives each row and each column its own position.
    Values values(n * n, 1);
    for (std::int64_t i = 0; i < n; ++i) values[i * n + i] = kNaN;
    const Tensor x = floats({n, n}, values);
    for (const Reduction reduction : kReductions) {
      for (const std::int64_t dim : {0, 1}) {
        EXPECT_TRUE(holds(run(Reduce{reduction, x, {dim}}), Values(n, kNaN)));
        EXPECT_TRUE(holds(run(BroadcastedReduce{x, dim, reduction}), Values(n * n, kNaN)));
      }
    }
  }
}

TEST_P(FloatKernels, ReduceOfSignedZeros) {
  for (const std::int64_t n : kLengths) {
    Values zeros(n, -0.0);
    EXPECT_TRUE(holds(run(Reduce{Sum, floats(zeros)}), {0.0}));
    EXPECT_TRUE(holds(run(Reduce{Mean, floats(zeros)}), {0.0}));
    EXPECT_TRUE(holds(run(Reduce{Max, floats(zeros)}), {-0.0}));
    zeros[0] = 0.0;
    EXPECT_EQ(run(Reduce{Max, floats(zeros)}).values(), Values{0});  // Either sign will do.
  }
}

TEST_P(Kernels, IntegerSumsAreI64AndWrap) {
  for (const DType dtype : {Bool, U8, I8, I16, I32, I64}) {
    const Tensor ones = filled(dtype, {300}, 1);
    EXPECT_EQ(run(Reduce{Sum, ones}).type().dtype, I64);
    EXPECT_TRUE(holds(run(Reduce{Sum, ones}), {300}));
    EXPECT_EQ(run(Reduce{Min, ones}).type().dtype, dtype);
    EXPECT_TRUE(holds(run(Reduce{Min, ones}), {1}));
  }
  EXPECT_TRUE(holds(run(Reduce{Sum, i64({0x1p62, 0x1p62})}), {-0x1p63}));
  EXPECT_TRUE(holds(run(Reduce{Max, i64({-0x1p63, -0x1p63})}), {-0x1p63}));
  EXPECT_TRUE(holds(run(Reduce{Max, vector_of(U8, {100, 200})}), {200}));
}

TEST_P(Kernels, ReduceAccumulates16BitFloatsInF32) {
  EXPECT_TRUE(holds(run(Reduce{Mean, vector_of(F16, {40000, 40000})}), {40000}));
  EXPECT_TRUE(holds(run(Reduce{Sum, vector_of(F16, {40000, 40000, -40000})}), {40000}));
  EXPECT_TRUE(holds(run(Reduce{Sum, vector_of(F16, {40000, 40000})}), {kInf}));
  EXPECT_TRUE(holds(run(Reduce{Sum, filled(BF16, {3000, 2}, 1), {0}}), {3008, 3008}));
}

TEST_P(Kernels, LongSumsDoNotDrift) {
  // Adding in index order gives 9998.557, which is 1478 ulps off. The strict bound is 88 ulps.
  const Tensor x = filled(F32, {100000, 2}, 0.1);
  EXPECT_TRUE(is_near(run(Reduce{Sum, x, {0}}), {10000, 10000}, 88));
  EXPECT_TRUE(is_near(run(Reduce{Sum, restrided(x, {100000}, {1})}), {10000}, 88));
}

TEST_P(Kernels, F32SumsMayLoseWhatF32CannotHold) {
  const double cancelled = run(Reduce{Sum, vector_of(F32, {0x1p24, 1, -0x1p24})}).values()[0];
  EXPECT_TRUE(cancelled == 0 || cancelled == 1) << cancelled;
  const Tensor mean = run(Reduce{Mean, vector_of(F32, {3e38, 3e38})});
  EXPECT_TRUE(holds(mean, {3e38}) || holds(mean, {kInf})) << mean.values()[0];
}

TEST_P(FloatKernels, SumAndMeanGradientsBroadcast) {
  const Tensor grad = floats({4, 8});
  EXPECT_TRUE(holds(run(ReduceBackward{Sum, grad, {2, 2}, {0}}), {4, 8, 4, 8}));
  EXPECT_TRUE(holds(run(ReduceBackward{Mean, grad, {2, 2}, {1}}), {2, 2, 4, 4}));
}

TEST_P(FloatKernels, ExtremumGradientsAreSharedAmongTies) {
  struct Example {
    Values x;
    double result, grad;
    Values expected;
  };
  const std::vector<Example> examples{
      {{2, 2, 1}, 2, 1, {0.5, 0.5, 0}},          {{0.0, -0.0, -1}, 0, 1, {0.5, 0.5, 0}},
      {{kInf, 1, kInf}, kInf, 1, {0.5, 0, 0.5}}, {{2, kNaN, 1}, kNaN, 1, {kNaN, kNaN, kNaN}},
      {{2, 1, 1}, 2, kInf, {kInf, kNaN, kNaN}},
  };
  for (const auto& [x, result, grad, expected] : examples) {
    EXPECT_TRUE(
        holds(run(ReduceBackward{
                  Max, floats({}, {grad}), {3}, {}, false, floats(x), floats({}, {result})}),
              expected));
    EXPECT_TRUE(
        holds(run(BroadcastedReduceBackward{floats({0, grad, 0}), floats(x), 0, Max}), expected));
  }
  EXPECT_TRUE(holds(
      run(ReduceBackward{Min, floats({}, {1}), {3}, {}, false, floats({1, 2, 1}), floats({}, {1})}),
      {0.5, 0, 0.5}));
}

TEST_P(Kernels, ExtremumGradientsCountTiesPastTheRangeOfF16) {
  constexpr std::int64_t kTies = 70000;
  const Tensor one = vector_of(F16, {1});
  EXPECT_TRUE(
      holds(run(ReduceBackward{Max, one, {1, kTies}, {1}, false, filled(F16, {1, kTies}, 1), one}),
            Values(kTies, 1.0 / kTies)));
}

TEST_P(FloatKernels, BroadcastedReduceWritesTheResultAlongTheAxis) {
  const Tensor x = floats({2, 2}, {1, 2, 3, -4});
  EXPECT_TRUE(holds(run(BroadcastedReduce{x, 0, Sum}), {4, -2, 4, -2}));
  EXPECT_TRUE(holds(run(BroadcastedReduce{x, -1, Prod}), {2, 2, -12, -12}));
  EXPECT_TRUE(holds(run(BroadcastedReduce{x, 1, Mean}), {1.5, 1.5, -0.5, -0.5}));
  EXPECT_TRUE(holds(run(BroadcastedReduce{x, -2, Max}), {3, 2, 3, 2}));
  EXPECT_TRUE(holds(run(BroadcastedReduce{x, 1, Min}), {1, 1, -4, -4}));
  EXPECT_TRUE(holds(run(BroadcastedReduce{floats({}, {5}), -1, Prod}), {5}));
}

TEST_P(FloatKernels, BroadcastedProductIsWideAndStartsAtOne) {
  EXPECT_TRUE(
      holds(run(BroadcastedReduce{floats({256, 256, 1.0 / 256}), 0, Prod}), Values(3, 256)));
  for (const std::int64_t n : kLengths) {
    EXPECT_TRUE(holds(run(BroadcastedReduce{filled(dtype(), {n}, -1), 0, Prod}),
                      Values(n, n % 2 == 0 ? 1 : -1)));
  }
}

TEST_P(Kernels, BroadcastedReduceKeepsIntegerDtypes) {
  EXPECT_TRUE(holds(run(BroadcastedReduce{filled(I8, {300}, 1), 0, Sum}), Values(300, 44)));
  EXPECT_TRUE(holds(run(BroadcastedReduce{vector_of(U8, {16, 17}), 0, Prod}), {16, 16}));
  EXPECT_TRUE(holds(run(BroadcastedReduce{filled(Bool, {256}, 1), 0, Sum}), Values(256, 1)));
  EXPECT_TRUE(holds(run(BroadcastedReduce{vector_of(Bool, {1, 0}), 0, Prod}), {0, 0}));
}

TEST_P(FloatKernels, BroadcastedReduceGradients) {
  const Tensor grad = floats({1, 2, 3});
  const Tensor x = floats({2, 3, 4});
  EXPECT_TRUE(holds(run(BroadcastedReduceBackward{grad, x, 0, Sum}), {6, 6, 6}));
  EXPECT_TRUE(holds(run(BroadcastedReduceBackward{grad, x, 0, Mean}), {2, 2, 2}));
  EXPECT_TRUE(holds(run(BroadcastedReduceBackward{grad, x, 0, Min}), {6, 0, 0}));
  EXPECT_TRUE(holds(run(BroadcastedReduceBackward{grad, x, 0, Prod}), {72, 48, 36}));
  EXPECT_TRUE(holds(run(BroadcastedReduceBackward{grad, floats({2, 0, 4}), 0, Prod}), {0, 48, 0}));
  EXPECT_TRUE(holds(run(BroadcastedReduceBackward{grad, floats({0, 0, 4}), 0, Prod}), {0, 0, 0}));
}

}  // namespace
}  // namespace assay::test
