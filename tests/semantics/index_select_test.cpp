#include "tests/semantics/kernels.hpp"

namespace assay::test {
namespace {

using enum DType;
using Counts = std::vector<std::int64_t>;
using Views = std::vector<TensorView>;

// A table of 2 x 1 and one of 2 x 2.
const Values kTables{1, 2, 10, 11, 20, 21};

TEST_P(Kernels, BatchSelectHasTwoLayoutsAndTakesEveryDtype) {
  const Counts twos{2, 2};
  const Counts columns{1, 2};
  for (const DType dtype : {U8, I16, I32, I64, F16, BF16, F32, F64}) {
    for (const DType index : {I32, I64}) {
      const Tensor inputs = vector_of(dtype, kTables);
      const Tensor indices = vector_of(index, {1, 0, 1, 1});
      const Tensor permuted = run(BatchIndexSelect{inputs, {indices, twos, twos, columns, true}});
      EXPECT_EQ(permuted.type(), (TensorType{dtype, {6}}));
      EXPECT_TRUE(holds(permuted, {2, 20, 21, 1, 20, 21}));
      EXPECT_TRUE(holds(run(BatchIndexSelect{inputs, {indices, twos, twos, columns}}),
                        {2, 1, 20, 21, 20, 21}));
    }
  }
}

TEST_P(FloatKernels, BatchSelectGradientAddsRowsInBothLayouts) {
  const Counts twos{2, 2};
  const Counts columns{1, 2};
  const Tensor grad = floats({1, 2, 4, 8, 16, 32});
  const Tensor indices = i64({1, 0, 1, 1});
  EXPECT_TRUE(holds(run(BatchIndexSelectBackward{grad, {indices, twos, twos, columns}}),
                    {2, 1, 0, 0, 20, 40}));
  EXPECT_TRUE(holds(run(BatchIndexSelectBackward{grad, {indices, twos, twos, columns, true}}),
                    {8, 1, 0, 0, 18, 36}));
}

TEST_P(FloatKernels, BatchSelectTakesZeroForAnyCount) {
  const Counts num_indices{0, 0, 1, 1};
  const Counts rows{2, 0, 5, 2};
  const Counts columns{1, 3, 0, 2};
  const Tensor indices = i64({4, 1});
  const TableBatch tables{indices, num_indices, rows, columns};
  EXPECT_TRUE(holds(run(BatchIndexSelect{floats(kTables), tables}), {20, 21}));
  EXPECT_TRUE(holds(run(BatchIndexSelectBackward{floats({7, 8}), tables}), {0, 0, 0, 0, 7, 8}));
  for (const bool permute : {false, true}) {
    EXPECT_TRUE(holds(run(BatchIndexSelect{floats({}), {i64({}), {}, {}, {}, permute}}), {}));
    EXPECT_TRUE(holds(
        run(BatchIndexSelect{floats(kTables), {i64({}), Counts(4, 0), rows, columns, permute}}),
        {}));
  }
}

TEST_P(FloatKernels, GathersAndTheirGradientsTakeAnyWidth) {
  for (const std::int64_t width : {1, 3, 5, 67, 1023, 1025, 2048, 2049, 4099}) {
    // The rows `numbers` of a table whose elements are small whole numbers, each times `factors`.
    const auto rows = [&](const Counts& numbers, const Values& factors) {
      Values values;
      for (std::size_t i = 0; i < numbers.size(); ++i) {
        for (std::int64_t c = 0; c < width; ++c) {
          values.push_back(factors[i] * static_cast<double>((c + 40 * numbers[i]) % 127));
        }
      }
      return values;
    };
    const Tensor table = floats({3, width}, rows({0, 1, 2}, {1, 1, 1}));
    const Values picked = rows({2, 0, 2}, {1, 1, 1});
    const Values scattered = rows({0, 1, 2}, {1, 0, 2});
    const Tensor grad = floats({3, width}, picked);
    const Tensor indices = i64({2, 0, 2});
    const Counts three{3};
    const Counts columns{width};

    for (const bool permute : {false, true}) {
      const TableBatch tables{indices, three, three, columns, permute};
      EXPECT_TRUE(holds(run(BatchIndexSelect{restrided(table, {3 * width}, {1}), tables}), picked));
      EXPECT_TRUE(holds(run(BatchIndexSelectBackward{floats(picked), tables}), scattered));
    }
    EXPECT_TRUE(holds(run(GroupIndexSelect{Views{table}, Views{indices}}), picked));
    EXPECT_TRUE(
        holds(run(GroupIndexSelectBackward{Views{grad}, Views{indices}, three}), scattered));
    const Bags singles{restrided(indices, {3, 1}, {1, 1})};
    EXPECT_TRUE(holds(run(EmbeddingBag{table, singles}), picked));
    EXPECT_TRUE(holds(run(EmbeddingBagBackward{grad, singles, 3}), scattered));
  }
}

TEST_P(FloatKernels, SelectGradientOf3000UnitsOnOneRowIs3000) {
  const Tensor one = floats({1});
  const Values expected{0, dtype() == BF16 ? 3008.0 : 3000.0};
  for (const DType index : {I32, I64}) {
    const Tensor indices = filled(index, {3000}, 1);
    // The second overlaps itself, as the gradient that comes out of a sum does.
    const Tensor ones = filled(dtype(), {3000}, 1);
    for (const TensorView& grad : Views{ones, restrided(one, {3000}, {0})}) {
      EXPECT_TRUE(
          holds(run(BatchIndexSelectBackward{grad, {indices, Counts{3000}, Counts{2}, Counts{1}}}),
                expected));
      EXPECT_TRUE(
          holds(run(GroupIndexSelectBackward{Views{grad}, Views{indices}, Counts{2}}), expected));
    }
  }
}

TEST_P(Kernels, GroupMembersMayDifferInEverything) {
  const Tensor flags = vector_of(Bool, {0, 1});
  const Tensor cube(F16, {2, 1, 2}, {1, 2, -0.0, kNaN});
  const Tensor matrix(F64, {2, 3}, kTables);
  const auto outputs =
      run_all(GroupIndexSelect{Views{flags, cube, restrided(matrix, {3, 2}, {1, 3}), matrix},
                               Views{i64({1, 1, 0}), vector_of(I32, {1}), i64({2, 0}), i64({})}});
  EXPECT_TRUE(holds(outputs[0], {1, 1, 0}));
  EXPECT_TRUE(holds(outputs[1], {-0.0, kNaN}));
  EXPECT_TRUE(holds(outputs[2], {10, 21, 1, 11}));
  EXPECT_EQ(outputs[1].type(), (TensorType{F16, {1, 1, 2}}));
  EXPECT_EQ(outputs[3].type(), (TensorType{F64, {0, 3}}));

  const auto grads = run_all(
      GroupIndexSelectBackward{Views{matrix, outputs[1], outputs[3]},
                               Views{i64({0, 0}), vector_of(I32, {1}), i64({})}, Counts{1, 2, 1}});
  EXPECT_TRUE(holds(grads[0], {12, 22, 31}));
  EXPECT_TRUE(holds(grads[1], {0, 0, 0, kNaN}));
  EXPECT_TRUE(holds(grads[2], {0, 0, 0}));
}

TEST_P(Kernels, AnEmptyGroupGivesNoOutputs) {
  EXPECT_TRUE(run_all(GroupIndexSelect{}).empty());
  EXPECT_TRUE(run_all(GroupIndexSelectBackward{}).empty());
}

TEST_P(Kernels, RowNumbersAre64Bit) {
  // Stride 0 gives a table of 2^40 rows the memory of one.
  const Tensor row = vector_of(F32, {5, 6});
  const TensorView table = restrided(row, {std::int64_t{1} << 40, 2}, {0, 1});
  const Tensor indices = i64({0x1p39});
  EXPECT_TRUE(holds(run(GroupIndexSelect{Views{table}, Views{indices}}), {5, 6}));
  EXPECT_TRUE(
      holds(run_all(EmbeddingBag{table, {indices, i64({0})}, BagMode::Max})[3], {0x1p39, 0x1p39}));
}

}  // namespace
}  // namespace assay::test
