#include <cmath>

#include "tests/semantics/kernels.hpp"

namespace assay::test {
namespace {

using enum DType;
using enum SoftmaxKind;

class Slice {
 public:
  /// Two equal slices that lie along `dim`, 0 or 1, since kernels treat the last dim apart.
  explicit Slice(std::int64_t dim) : dim_(dim) {}

  Values twice(const Values& slice) const {
    Values both(2 * slice.size());
    for (std::size_t i = 0; i < both.size(); ++i) {
      both[i] = slice[dim_ == 0 ? i / 2 : i % slice.size()];
    }
    return both;
  }

  Tensor tensor(DType dtype, const Values& slice) const {
    const std::int64_t n = std::ssize(slice);
    return {dtype, dim_ == 0 ? Dims{n, 2} : Dims{2, n}, twice(slice)};
  }

 private:
  std::int64_t dim_;
};

/// exp is good to 4 ulps, and the other steps add as many. A 16-bit result only rounds.
double ulps(DType dtype) { return size_of(dtype) == 2 ? 1 : 8; }

TEST_P(FloatKernels, SoftmaxFamilyOfMinusOneAndOne) {
  const Tensor x = floats({-1, 1});
  EXPECT_TRUE(
      is_near(run(Softmax{Plain, x}), {0.11920292202211756, 0.8807970779778824}, ulps(dtype())));
  EXPECT_TRUE(
      is_near(run(Softmax{Log, x}), {-2.1269280110429727, -0.1269280110429725}, 4 * ulps(dtype())));
  EXPECT_TRUE(
      is_near(run(Softmax{Cgf, x}), {0.11156508007421491, 0.8243606353500641}, ulps(dtype())));
}

TEST_P(Kernels, CgfSoftmaxDoesNotSumToOne) {
  const Values y = run(Softmax{Cgf, vector_of(F32, {-2, 2})}).values();
  EXPECT_NEAR(y[0] + y[1], 0.509158, 1e-6);
}

TEST_P(FloatKernels, SoftmaxIgnoresALargeCommonOffset) {
  for (const std::int64_t dim : {0, 1}) {
    for (const double offset : {-32768, 32768}) {
      const Tensor x = Slice(dim).tensor(dtype(), Values(64, offset));
      EXPECT_TRUE(is_near(run(Softmax{Plain, x, dim}), Values(128, 1.0 / 64), ulps(dtype())));
      EXPECT_TRUE(is_near(run(Softmax{Log, x, dim}), Values(128, -std::log(64)), ulps(dtype())));
      EXPECT_TRUE(is_near(run(Softmax{Cgf, x, dim}), Values(128, 1.0 / 64), ulps(dtype())));
    }
  }
}

TEST_P(FloatKernels, SoftmaxIsNaNThroughoutASliceWithoutAFiniteMaximum) {
  for (const std::int64_t n : kLengths) {
    std::vector<Values> slices{Values(n, -kInf), Values(n, 1), Values(n, 1), Values(n, -kInf)};
    slices[1][n / 2] = kInf;
    slices[2][n - 1] = kNaN;
    slices[3][0] = kNaN;
    for (const std::int64_t dim : {0, 1}) {
      const Tensor grad = Slice(dim).tensor(dtype(), Values(n, 1));
      for (const Values& slice : slices) {
        for (const SoftmaxKind kind : {Plain, Log}) {
          const Tensor y = run(Softmax{kind, Slice(dim).tensor(dtype(), slice), dim});
          EXPECT_TRUE(holds(y, Values(2 * n, kNaN)));
          EXPECT_TRUE(holds(run(SoftmaxBackward{kind, grad, y, {}, dim}), Values(2 * n, kNaN)));
        }
      }
    }
  }
}

TEST_P(FloatKernels, SoftmaxGivesNoWeightToARunOfMinusInfinity) {
  for (const std::int64_t n : kLengths) {
    const auto ending_in = [&](double last, double rest) {
      Values values(n, rest);
      values.back() = last;
      return values;
    };
    for (const std::int64_t dim : {0, 1}) {
      const Slice slice(dim);
      const Tensor x = slice.tensor(dtype(), ending_in(-5, -kInf));
      const Tensor grad = slice.tensor(dtype(), ending_in(1, 2));
      const Tensor y = run(Softmax{Plain, x, dim});
      const Tensor log_y = run(Softmax{Log, x, dim});
      EXPECT_TRUE(holds(y, slice.twice(ending_in(1, 0))));
      EXPECT_TRUE(holds(log_y, slice.twice(ending_in(0, -kInf))));
      EXPECT_TRUE(holds(run(SoftmaxBackward{Plain, grad, y, {}, dim}), Values(2 * n, 0)));
      EXPECT_TRUE(holds(run(SoftmaxBackward{Log, grad, log_y, {}, dim}),
                        slice.twice(ending_in(2 - 2 * n, 2))));
    }
  }
}

TEST_P(Kernels, SoftmaxKeepsSubnormalResults) {
  for (const std::int64_t dim : {0, 1}) {
    const Slice slice(dim);
    EXPECT_TRUE(is_near(run(Softmax{Plain, slice.tensor(F32, {0, -100}), dim}),
                        slice.twice({1, 3.8e-44}), 1));
  }
}

TEST_P(FloatKernels, SoftmaxOfScalarsAndEmptyTensors) {
  const Tensor x = floats({}, {7});
  for (const SoftmaxKind kind : {Plain, Log, Cgf}) {
    for (const std::int64_t dim : {0, -1}) {
      const Tensor y = run(Softmax{kind, x, dim});
      EXPECT_TRUE(holds(y, {kind == Log ? 0.0 : 1.0}));
      EXPECT_TRUE(holds(run(SoftmaxBackward{kind, floats({}, {3}), y, x, dim}), {0}));
      EXPECT_TRUE(holds(run(Softmax{kind, floats({3, 0}, {}), dim}), {}));
    }
  }
}

TEST_P(Kernels, LogSoftmaxKeepsItsSumInF32) {
  constexpr std::int64_t kLength = 65536;
  const Tensor zeros = filled(F16, {kLength, 1}, 0);
  const Values expected(kLength, -std::log(kLength));
  EXPECT_TRUE(holds(run(Softmax{Log, zeros, 0}), expected));
  EXPECT_TRUE(holds(run(Softmax{Log, restrided(zeros, {kLength}, {1}), 0}), expected));
  EXPECT_TRUE(holds(run(Softmax{Log, vector_of(BF16, {0, -6})}), {-0.0024756851, -6.0024756851}));
}

TEST_P(FloatKernels, SoftmaxGradientsFollowTheirFormulas) {
  const Tensor grad = floats({4, 8});
  const Tensor y = floats({0.25, 0.75});
  EXPECT_TRUE(holds(run(SoftmaxBackward{Plain, grad, y}), {-0.75, 0.75}));
  EXPECT_TRUE(holds(run(SoftmaxBackward{Cgf, grad, y, floats({1, 2})}), {-0.75, 0.75}));
  EXPECT_TRUE(holds(run(SoftmaxBackward{Cgf, grad, y, floats({1, 5})}), {4.5, -4.5}));
  EXPECT_TRUE(is_near(run(SoftmaxBackward{Log, floats({0, 2}), floats({-1, 0})}),
                      {-2 / std::exp(1), 0}, ulps(dtype())));
}

TEST_P(FloatKernels, SoftmaxLeavesTheGapsOfAStridedOutputAlone) {
  Tensor memory = filled(dtype(), {8}, 9);
  const OutputView out{memory.output().data, dtype(), {2, 2}, {4, 2}};
  run_as_given(Softmax{Plain, floats({2, 2}, {1, 1, -kInf, 1}), 1, out});
  EXPECT_TRUE(holds(memory, {0.5, 9, 0.5, 9, 0, 9, 1, 9}));
}

}  // namespace
}  // namespace assay::test
