#include <cmath>

#include "tests/semantics/kernels.hpp"

namespace assay::test {
namespace {

using enum DType;
constexpr NormKind kRms = NormKind::Rms, kLayer = NormKind::Layer;

Values repeated(const Values& values, std::int64_t times) {
  Values all;
  for (std::int64_t i = 0; i < times; ++i) all.insert(all.end(), values.begin(), values.end());
  return all;
}

// The mean square of this row is 25. Its mean is 4, and its variance 9.
const Values kOneAndSeven{1, 7};

TEST_P(FloatKernels, NormsOfOneAndSeven) {
  const Tensor x = floats(kOneAndSeven), weight = floats({2, -4}), bias = floats({10, 20});
  EXPECT_TRUE(is_near(run(Norm{kRms, x, {}, {}, 0}), {0.2, 1.4}, 2));
  EXPECT_TRUE(holds(run(Norm{kRms, x, weight, {}, 39}), {0.25, -3.5}));
  EXPECT_TRUE(holds(run(Norm{kLayer, x, {}, {}, 7}), {-0.75, 0.75}));
  EXPECT_TRUE(holds(run(Norm{kLayer, x, weight, {}, 7}), {-1.5, -3}));
  EXPECT_TRUE(holds(run(Norm{kLayer, x, {}, bias, 7}), {9.25, 20.75}));
  EXPECT_TRUE(holds(run(Norm{kLayer, x, weight, bias, 7}), {8.5, 17}));
}

TEST_P(Kernels, EachNormHasItsOwnDefaultEps) {
  const Tensor x = vector_of(F64, {-1e-3, 1e-3});
  EXPECT_TRUE(is_near(run(Norm{kRms, x}), {-std::sqrt(0.5), std::sqrt(0.5)}, 4));
  EXPECT_TRUE(is_near(run(Norm{kLayer, x}), {-std::sqrt(1.0 / 11), std::sqrt(1.0 / 11)}, 4));
}

TEST_P(FloatKernels, NormsCountEachElementOnce) {
  for (const std::int64_t n : kLengths) {
    for (const std::int64_t place : {std::int64_t{0}, n / 2, n - 1}) {
      Values x(n, 0), y(n, 0);
      x[place] = 3;
      y[place] = std::sqrt(n);
      EXPECT_TRUE(is_near(run(Norm{kRms, floats(x), {}, {}, 0}), y, 3)) << n << " " << place;
      if (n == 1) continue;
      y.assign(n, -1 / std::sqrt(n - 1));
      y[place] = std::sqrt(n - 1);
      EXPECT_TRUE(is_near(run(Norm{kLayer, floats(x), {}, {}, 0}), y, 16)) << n << " " << place;
    }
  }
}

TEST_P(FloatKernels, LayerNormOfAConstantRowIsTheBias) {
  for (const std::int64_t n : kLengths) {
    const Tensor bias = filled(dtype(), {n}, 0.5);
    for (const double value : {0.0, 0.1, -30000.0})
      EXPECT_TRUE(holds(run(Norm{kLayer, filled(dtype(), {n}, value), {}, bias}), Values(n, 0.5)));
  }
}

TEST_P(FloatKernels, LayerNormStaysAccurateFarFromZero) {
  // Neighbouring numbers of the dtype, whose mean it cannot hold.
  const double far = dtype() == BF16  ? 0x1p7
                     : dtype() == F16 ? 0x1p10
                     : dtype() == F32 ? 0x1p23
                                      : 0x1p52;
  for (const std::int64_t pairs : {1, 35, 4099}) {
    const Tensor x = floats(repeated({far + 2, far + 3}, pairs));
    EXPECT_TRUE(is_near(run(Norm{kLayer, x, {}, {}, 0.75}), repeated({-0.5, 0.5}, pairs), 4));
    const Tensor grad = floats(repeated({1, 3}, pairs)), weight = filled(dtype(), {2 * pairs}, 1);
    const auto gradients = run_all(NormBackward{kLayer, x, weight, {}, 0.75, grad});
    EXPECT_TRUE(is_near(gradients[0], repeated({-0.75, 0.75}, pairs), 8));
    EXPECT_TRUE(is_near(gradients[1], repeated({-0.5, 1.5}, pairs), 8));
  }
}

TEST_P(FloatKernels, SpecialValuesStayInTheirRowOfANorm) {
  const Tensor x = floats({3, 2}, {kNaN, 1, kInf, -1, 1, 7});
  EXPECT_TRUE(holds(run(Norm{kRms, x, {}, {}, 39}), {kNaN, kNaN, kNaN, -0.0, 0.125, 0.875}));
  EXPECT_TRUE(holds(run(Norm{kLayer, x, {}, {}, 7}), {kNaN, kNaN, kNaN, kNaN, -0.75, 0.75}));
}

TEST_P(Kernels, NormsOfF16DoNotOverflow) {
  const Tensor x = vector_of(F16, {60000, -60000});
  for (const NormKind kind : {kRms, kLayer}) EXPECT_TRUE(holds(run(Norm{kind, x}), {1, -1}));
}

TEST_P(Kernels, NormsRoundTiesToEven) {
  // 1.5 times each weight lies halfway between two bf16 numbers.
  const Tensor x = filled(BF16, {40}, 3);
  const Tensor weight = vector_of(BF16, repeated({129, 131, -131, -129}, 10));
  EXPECT_TRUE(holds(run(Norm{kRms, x, weight, {}, -5}), repeated({194, 196, -196, -194}, 10)));
}

TEST_P(FloatKernels, GradientsOfTheNorms) {
  for (const std::int64_t pairs : {1, 20}) {
    const auto row = [&](const Values& pair) { return repeated(pair, pairs); };
    const Dims sizes{3, 2 * pairs};
    const Tensor x = floats(sizes, repeated(row(kOneAndSeven), 3));
    const Tensor grad = floats(sizes, repeated(row({4, 1}), 3)), weight = floats(row({2, -8}));

    // y = (1/8, 7/8), g = (8, -8) and mean(g y) = -3.
    const auto rms = run_all(NormBackward{kRms, x, weight, {}, 39, grad});
    EXPECT_TRUE(is_near(rms[0], repeated(row({8.375 / 8, -5.375 / 8}), 3), 2));
    EXPECT_TRUE(is_near(rms[1], row({1.5, 2.625}), 2));

    // y = (-3/4, 3/4), g = (8, -8) and mean(g y) = -6.
    const auto layer = run_all(NormBackward{kLayer, x, weight, weight, 7, grad});
    EXPECT_TRUE(is_near(layer[0], repeated(row({0.875, -0.875}), 3), 4));
    EXPECT_TRUE(is_near(layer[1], row({-9, 2.25}), 2));
    EXPECT_TRUE(holds(layer[2], row({12, 3})));

    // g = (4, 1), whose mean is 2.5, and mean(g y) = -9/8.
    const auto plain = run_all(NormBackward{kLayer, x, {}, weight, 7, grad});
    EXPECT_TRUE(is_near(plain[0], repeated(row({0.1640625, -0.1640625}), 3), 8));
    EXPECT_EQ(plain[1].type(), (TensorType{dtype(), {0}}));
    EXPECT_TRUE(holds(plain[2], row({12, 3})));
  }
}

TEST_P(Kernels, GradientOfABf16BiasCountsPast256) {
  const Tensor x = filled(BF16, {9216, 1}, 1), bias = vector_of(BF16, {0});
  EXPECT_TRUE(holds(run_all(NormBackward{kLayer, x, {}, bias, 1, x})[2], {9216}));
}

TEST_P(FloatKernels, NormsOfEmptyTensors) {
  const Tensor no_rows = floats({0, 2}, {}), no_columns = floats({2, 0}, {}), pair = floats({1, 2});
  EXPECT_EQ(run(Norm{kLayer, no_rows, pair, pair}).type(), no_rows.type());
  EXPECT_EQ(run(Norm{kRms, no_columns}).type(), no_columns.type());
  EXPECT_EQ(run(NormBackward{kRms, no_columns, floats({}), {}, 1, no_columns}).type(),
            no_columns.type());
  const auto gradients = run_all(NormBackward{kLayer, no_rows, pair, pair, 1, no_rows});
  EXPECT_TRUE(holds(gradients[1], {0, 0}));
  EXPECT_TRUE(holds(gradients[2], {0, 0}));
}

TEST_P(FloatKernels, ARowOfANormDoesNotDependOnItsPlace) {
  constexpr std::int64_t kRows = 11;
  for (const std::int64_t n : {5, 101, 1027}) {
    Values row(n), slope(n);
    for (std::int64_t i = 0; i < n; ++i) {
      row[i] = std::sin(i * i) + 0.3;
      slope[i] = std::cos(i);
    }
    const Tensor batch = floats({kRows, n}, repeated(row, kRows));
    const Tensor slopes = floats({kRows, n}, repeated(slope, kRows));
    for (const NormKind kind : {kRms, kLayer}) {
      EXPECT_TRUE(
          holds(run(Norm{kind, batch}), repeated(run(Norm{kind, floats(row)}).values(), kRows)));
      const Tensor alone = run(NormBackward{kind, floats(row), {}, {}, 0.1, floats(slope)});
      EXPECT_TRUE(holds(run(NormBackward{kind, batch, {}, {}, 0.1, slopes}),
                        repeated(alone.values(), kRows)));
    }
  }
}

TEST_P(Kernels, NormsRefuseBadInput) {
  const Tensor x = filled(F32, {2, 3}, 1), row = filled(F32, {3}, 1);
  EXPECT_TRUE(rejects(Norm{kRms, filled(F32, {}, 1)}, "self is 0-D"));
  EXPECT_TRUE(rejects(Norm{kRms, i64({1})}, "self has dtype i64"));
  EXPECT_TRUE(rejects(Norm{kRms, x, filled(F32, {2}, 1)}, "weight has shape [2]"));
  EXPECT_TRUE(rejects(Norm{kLayer, x, filled(F16, {3}, 1)}, "weight has dtype f16"));
  EXPECT_TRUE(rejects(Norm{kLayer, x, row, x}, "bias has shape [2,3]"));
  EXPECT_TRUE(rejects(Norm{kRms, x, row, row}, "bias is given, but rms_norm has none"));
  EXPECT_TRUE(rejects(Norm{kLayer, x, {}, {}, kNaN}, "eps = nan, but must be finite"));
  EXPECT_TRUE(rejects(NormBackward{kRms, x, {}, {}, 1, row}, "grad_out has shape [3]"));
  EXPECT_TRUE(checks_outputs(Norm{kRms, x}, {"out"}));
  EXPECT_TRUE(checks_outputs(NormBackward{kLayer, x, row, row, 1, x},
                             {"grad_self", "grad_weight", "grad_bias"}));
}

}  // namespace
}  // namespace assay::test
