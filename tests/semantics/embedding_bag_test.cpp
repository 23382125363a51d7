#include "tests/semantics/kernels.hpp"

namespace assay::test {
namespace {

using enum DType;
using enum BagMode;

const Values kPowers{1, 10, 100, 1000};
constexpr std::array kModes{Sum, Mean, Max};

/// One bag that holds each row of the single column `weight` once.
struct WholeTable {
  WholeTable(DType dtype, const Values& weight) : table(column_of(dtype, weight)) {
    Values rows(weight.size());
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<double>(i);
    indices = i64(rows);
  }

  EmbeddingBag op(BagMode mode) const { return {table, {indices, offsets}, mode}; }

  Tensor table;
  Tensor indices = i64({});
  Tensor offsets = i64({0});
};

TEST_P(FloatKernels, BagFillsAllFourOutputsInEveryMode) {
  const std::array<Values, 3> expected{{{11, 0, 1100}, {5.5, 0, 550}, {10, 0, 1000}}};
  for (const BagMode mode : kModes) {
    const auto outputs =
        run_all(EmbeddingBag{column(kPowers), {i64({0, 1, 3, 2}), i64({0, 2, 2})}, mode});
    EXPECT_TRUE(holds(outputs[0], expected[static_cast<int>(mode)]));
    EXPECT_TRUE(holds(outputs[1], {0, 0, 2, 2}));
    EXPECT_TRUE(holds(outputs[2], {2, 0, 2}));
    EXPECT_TRUE(holds(outputs[3], mode == Max ? Values{1, -1, 3} : Values{}));
  }
}

TEST_P(FloatKernels, BagSkipsPaddingAndDoesNotCountIt) {
  const std::array<Values, 3> expected{{{11, 0}, {5.5, 0}, {10, 0}}};
  for (const BagMode mode : kModes) {
    const auto outputs =
        run_all(EmbeddingBag{column(kPowers), {i64({0, 3, 1, 3, 3}), i64({0, 3}), false, 3}, mode});
    EXPECT_TRUE(holds(outputs[0], expected[static_cast<int>(mode)]));
    EXPECT_TRUE(holds(outputs[1], {0, 0, 0, 1, 1}));
    EXPECT_TRUE(holds(outputs[2], {2, 0}));
    EXPECT_TRUE(holds(outputs[3], mode == Max ? Values{1, -1} : Values{}));
  }
}

TEST_P(FloatKernels, BagPaddingOutsideTheTableMeansNone) {
  for (const std::int64_t padding : {-1, -2, -4, 4, 99}) {
    EXPECT_TRUE(holds(
        run(EmbeddingBag{column(kPowers), {i64({0, 1, 2, 3}), i64({0}), false, padding}}), {1111}));
  }
}

TEST_P(FloatKernels, BagIgnoresTheSampleWeightOfPadding) {
  EXPECT_TRUE(holds(
      run(EmbeddingBag{
          column(kPowers), {i64({0, 2, 1}), i64({0}), false, 2}, Sum, floats({3, kNaN, 0.5})}),
      {8}));
}

TEST_P(FloatKernels, BagSumsStartAtPositiveZero) {
  EXPECT_TRUE(holds(run(WholeTable(dtype(), {-0.0}).op(Sum)), {0.0}));
  EXPECT_TRUE(holds(run(WholeTable(dtype(), {-0.0}).op(Mean)), {0.0}));
}

TEST_P(FloatKernels, BagMaxKeepsTheFirstEntryUnlessALaterOneIsGreater) {
  const std::vector<Values> pairs{{2, 2},    {-0.0, 0.0}, {-kInf, -kInf},
                                  {kNaN, 1}, {1, kNaN},   {-2, -3}};
  for (const Values& pair : pairs) {
    for (const std::int64_t width : kLengths) {
      Values rows(width, pair[1]);
      rows.insert(rows.end(), width, pair[0]);
      const auto outputs =
          run_all(EmbeddingBag{floats({2, width}, rows), {i64({1, 0}), i64({0})}, Max});
      EXPECT_TRUE(holds(outputs[0], Values(width, pair[0])));
      EXPECT_TRUE(holds(outputs[3], Values(width, 1)));
    }
  }
}

TEST_P(FloatKernels, BagMaxIsTheSameInABagThatIsLongEnoughToSplit) {
  constexpr double kPadding = 0, kNan = 1, kLowest = 2, kOne = 3, kAlsoOne = 4;
  const Tensor table = column({9, kNaN, -kInf, 1, 1});
  // Each bag has three runs of 256 equal entries. Its winner follows.
  for (const Values& runs : std::vector<Values>{{kPadding, kNan, kOne, kNan},
                                                {kLowest, kNan, kOne, kOne},
                                                {kPadding, kPadding, kLowest, kLowest},
                                                {kPadding, kAlsoOne, kOne, kAlsoOne},
                                                {kPadding, kPadding, kPadding, -1}}) {
    Values rows;
    for (int run = 0; run < 3; ++run) rows.insert(rows.end(), 256, runs[run]);
    EXPECT_TRUE(
        holds(run_all(EmbeddingBag{table, {i64(rows), i64({0}), false, 0}, Max})[3], {runs[3]}));
  }
  Values rows(700, kLowest);
  rows[256] = kNan;
  rows[257] = kOne;
  EXPECT_TRUE(holds(run(EmbeddingBag{table, {i64(rows), i64({0})}, Max}), {1}));
}

TEST_P(FloatKernels, BagTakesZeroInEachExtent) {
  for (const BagMode mode : kModes) {
    EXPECT_TRUE(holds(run(EmbeddingBag{column(kPowers), {i64({}), i64({0, 0})}, mode}), {0, 0}));
    EXPECT_TRUE(holds(run(EmbeddingBag{column({}), {i64({}), i64({0})}, mode}), {0}));
    EXPECT_TRUE(holds(run(EmbeddingBag{column(kPowers), {i64({}), i64({})}, mode}), {}));
    const auto outputs =
        run_all(EmbeddingBag{floats({4, 0}, {}), {i64({1, 2, 3}), i64({0, 1})}, mode});
    EXPECT_TRUE(holds(outputs[1], {0, 1, 1}));
    EXPECT_TRUE(holds(outputs[2], {1, 2}));
  }
}

TEST_P(Kernels, BagIntegerOutputsHaveTheWiderIndexDtype) {
  for (const DType indices : {I32, I64}) {
    for (const DType offsets : {I32, I64}) {
      const auto outputs =
          run_all(EmbeddingBag{column_of(F32, kPowers),
                               {vector_of(indices, {2, 0, 1}), vector_of(offsets, {0, 2})},
                               Max});
      EXPECT_TRUE(holds(outputs[3], {2, 1}));
      for (const int k : {1, 2, 3}) EXPECT_EQ(outputs[k].type().dtype, std::max(indices, offsets));
    }
  }
}

TEST_P(FloatKernels, BagFollowsTheStridesOfEveryInput) {
  const Tensor rows = i64({0, 1, 2, 3});
  const TensorView every_other = restrided(rows, {2}, {2});
  EXPECT_TRUE(holds(run(EmbeddingBag{column(kPowers), {every_other, i64({0})}}), {101}));
  EXPECT_TRUE(holds(run(EmbeddingBag{column(kPowers), {rows, every_other}}), {11, 1100}));
  EXPECT_TRUE(holds(run(EmbeddingBag{restrided(floats(kPowers), {2, 2}, {1, 2}),
                                     {i64({1, 0}), i64({0})},
                                     Sum,
                                     restrided(floats({1, kNaN, 2}), {2}, {2})}),
                    {12, 1200}));
}

TEST_P(FloatKernels, BagTakesAMatrixOfIndicesWhateverIncludeLastOffsetSays) {
  const Tensor indices(I64, {2, 2}, {0, 1, 2, 3});
  for (const bool last : {false, true}) {
    EXPECT_TRUE(holds(run(EmbeddingBag{column(kPowers), {indices, {}, last}}), {11, 1100}));
    EXPECT_TRUE(holds(run(EmbeddingBag{column(kPowers), {indices, {}, last}, Mean}), {5.5, 550}));
  }
}

TEST_P(FloatKernels, BagIgnoresIndicesPastTheLastOffset) {
  for (const BagMode mode : kModes) {
    for (const std::int64_t padding : {-1, 2}) {
      const auto outputs = run_all(
          EmbeddingBag{column(kPowers), {i64({0, 1, 2, 3}), i64({0, 1, 2}), true, padding}, mode});
      EXPECT_TRUE(holds(outputs[0], {1, 10}));
      EXPECT_TRUE(holds(outputs[1], {0, 1, -1, -1}));
      EXPECT_TRUE(holds(outputs[2], {1, 1}));
    }
    EXPECT_TRUE(
        holds(run(EmbeddingBag{column(kPowers), {i64({1, 99}), i64({0, 1}), true}, mode}), {10}));
  }
}

TEST_P(FloatKernels, BagWithIndicesButNoBagsIsEmpty) {
  for (const BagMode mode : kModes) {
    for (const bool last : {false, true}) {
      const auto outputs = run_all(
          EmbeddingBag{column(kPowers), {i64({1, 2}), i64(Values(last ? 1 : 0, 0)), last}, mode});
      EXPECT_EQ(outputs[0].type().sizes, (Dims{0, 1}));
      EXPECT_TRUE(holds(outputs[1], {-1, -1}));
    }
  }
}

TEST_P(Kernels, BagRoundsOnceAndTiesToEven) {
  EXPECT_TRUE(holds(run(WholeTable(BF16, {256, 1}).op(Sum)), {256}));
  EXPECT_TRUE(holds(run(WholeTable(BF16, {256, 3}).op(Sum)), {260}));
  EXPECT_TRUE(holds(run(WholeTable(F16, {2048, 1}).op(Sum)), {2048}));
  EXPECT_TRUE(holds(run(WholeTable(F16, {2048, 1, 1}).op(Sum)), {2050}));
}

TEST_P(Kernels, BagMeanDividesBeforeItNarrows) {
  EXPECT_TRUE(holds(run(WholeTable(F16, {40000, 40000}).op(Mean)), {40000}));
  EXPECT_TRUE(holds(run(WholeTable(F16, Values(70000, 0.5)).op(Mean)), {0.5}));
}

TEST_P(Kernels, BagReachesRowsAndBagsPast16Bits) {
  Values numbers(70000);
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<double>(i);
  const Tensor each = i64(numbers);
  const auto outputs = run_all(EmbeddingBag{column_of(F32, numbers), {each, each}, Max});
  for (const int k : {0, 1, 3}) EXPECT_TRUE(holds(outputs[k], numbers));
}

TEST_P(FloatKernels, BagGradientScalesBySampleWeightAndBagSize) {
  const Tensor indices = i64({0, 3, 1, 1, 3});
  const Tensor offsets = i64({0, 3, 3});
  const Tensor grad = column({2, kNaN, 8});
  const Bags bags{indices, offsets, false, 3};
  EXPECT_TRUE(holds(run(EmbeddingBagBackward{grad, bags, 4, Sum}), {2, 10, 0, 0}));
  EXPECT_TRUE(holds(run(EmbeddingBagBackward{grad, bags, 4, Mean}), {1, 9, 0, 0}));
  EXPECT_TRUE(
      holds(run(EmbeddingBagBackward{grad, bags, 4, Sum, false, floats({3, kNaN, 5, -1, kNaN})}),
            {6, 2, 0, 0}));
}

TEST_P(FloatKernels, BagGradientDividesByEachRowsOwnFrequency) {
  EXPECT_TRUE(
      holds(run(EmbeddingBagBackward{column({1}), {i64({1, 1, 3}), i64({0})}, 4, Sum, true}),
            {0, 1, 0, 1}));
  EXPECT_TRUE(
      holds(run(EmbeddingBagBackward{column({2, 8}), {i64({1, 1, 3}), i64({0, 1})}, 4, Mean, true}),
            {0, 3, 0, 4}));
}

TEST_P(FloatKernels, BagMaxGradientGoesToTheWinnerAlone) {
  for (const bool by_freq : {false, true}) {
    EXPECT_TRUE(holds(run(EmbeddingBagBackward{column({2, kNaN, 8}),
                                               {i64({0, 1, 1}), i64({0, 2, 2})},
                                               2,
                                               Max,
                                               by_freq,
                                               {},
                                               column_of(I64, {1, -1, 1})}),
                      {0, 10}));
  }
}

TEST_P(FloatKernels, BagGradientsIgnoreIndicesPastTheLastOffset) {
  const Tensor indices = i64({0, 1, 2, 3});
  const Tensor offsets = i64({0, 1, 2});
  const Tensor memory = floats({1, 2, 777});
  const TensorView grad = restrided(memory, {2, 1}, {1, 1});
  const Bags bags{indices, offsets, true};
  EXPECT_TRUE(holds(run(EmbeddingBagBackward{grad, bags, 4}), {1, 2, 0, 0}));
  EXPECT_TRUE(
      holds(run(EmbeddingBagPerSampleWeightsBackward{grad, column(kPowers), bags}), {1, 20, 0, 0}));
  const auto sparse = run_all(EmbeddingBagSparseBackward{grad, bags, 4});
  EXPECT_TRUE(holds(sparse[1], {1, 2, 0, 0}));
  EXPECT_TRUE(holds(sparse[2], {2}));
}

TEST_P(FloatKernels, BagSparseGradientListsEntriesInInputOrder) {
  const auto outputs = run_all(EmbeddingBagSparseBackward{
      column({2, 8}), {i64({3, 2, 1, 3}), i64({0, 3}), false, 2}, 4, Mean});
  EXPECT_TRUE(holds(outputs[0], {3, 1, 3, 0}));
  EXPECT_TRUE(holds(outputs[1], {1, 1, 8, 0}));
  EXPECT_TRUE(holds(outputs[2], {3}));
}

TEST_P(FloatKernels, BagSampleWeightGradientIsAWideDotProduct) {
  constexpr std::int64_t kWidth = 3000;
  EXPECT_TRUE(holds(run(EmbeddingBagPerSampleWeightsBackward{filled(dtype(), {1, kWidth}, 1),
                                                             filled(dtype(), {2, kWidth}, 1),
                                                             {i64({0, 1, 0}), i64({0}), false, 1}}),
                    {kWidth, 0, kWidth}));
}

// The nearest bf16 to 3000 is 3008. Adding in bf16 stops at 256, and in f16 at 2048.
TEST_P(FloatKernels, BagGradientOf3000UnitsOnOneRowIs3000) {
  const Tensor grad = filled(dtype(), {3000, 1}, 1);
  const Values expected{0, dtype() == BF16 ? 3008.0 : 3000.0};
  for (const DType index : {I32, I64}) {
    const Tensor ones = filled(index, {3000, 1}, 1);
    EXPECT_TRUE(holds(run(EmbeddingBagBackward{grad, {ones}, 2, Sum}), expected));
    EXPECT_TRUE(holds(run(EmbeddingBagBackward{grad, {ones}, 2, Mean}), expected));
    EXPECT_TRUE(holds(run(EmbeddingBagBackward{grad, {ones}, 2, Max, false, {}, ones}), expected));
  }
}

}  // namespace
}  // namespace assay::test
