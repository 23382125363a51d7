#include <bit>

#include "assay/float16.hpp"
#include "tests/semantics/kernels.hpp"

namespace assay::test {
namespace {

/// Two samples of two tables, whose widths are 1 and 2. One bag is empty, and one has a row twice.
struct TwoTables {
  explicit TwoTables(DType dtype)
      : narrow(column_of(dtype, {1, 10, 100})), wide(dtype, {2, 2}, {2, 4, 6, 8}) {}

  TableBags bags(BagMode mode = BagMode::Sum, std::optional<TensorView> weights = {}) const {
    return {indices, offsets, mode, weights};
  }

  Tensor narrow, wide;
  Tensor indices = i64({2, 0, 1, 1, 0, 1});
  Tensor offsets = i64({0, 2, 2, 4, 6});
  std::array<TensorView, 2> views{narrow, wide};
  std::array<OutputView, 2> written{narrow.output(), wide.output()};
};

/// A quantised row: these bytes of codes, then a scale and a bias.
Values quantized_row(Values bytes, std::int64_t bits, float scale, float bias) {
  for (const float number : {scale, bias}) {
    const std::uint32_t word =
        bits == 8 ? std::bit_cast<std::uint32_t>(number) : to_f16_bits(number);
    for (int i = 0; i < (bits == 8 ? 4 : 2); ++i) bytes.push_back(word >> 8 * i & 255);
  }
  return bytes;
}

Tensor quantized_table(const Values& first, const Values& second) {
  Values both = first;
  both.insert(both.end(), second.begin(), second.end());
  return {DType::U8, {2, std::ssize(first)}, both};
}

TEST_P(FloatKernels, TablesPoolSideBySide) {
  const TwoTables two(dtype());
  EXPECT_TRUE(holds(run(TableBatchedEmbeddingBag{two.views, two.bags()}), {101, 12, 16, 0, 8, 12}));
  EXPECT_TRUE(holds(run(TableBatchedEmbeddingBag{two.views, two.bags(BagMode::Mean)}),
                    {50.5, 6, 8, 0, 4, 6}));
  const Tensor weights = floats({0.5, 2, 1, -2, 3, 0});
  EXPECT_TRUE(holds(run(TableBatchedEmbeddingBag{two.views, two.bags(BagMode::Sum, weights)}),
                    {52, -6, -8, 0, 6, 12}));
}

TEST_P(FloatKernels, TablesHaveBothGradients) {
  const TwoTables two(dtype());
  const Tensor grad = floats({2, 3}, {2, 4, 6, 50, 8, 10});
  const std::array<std::int64_t, 2> rows{3, 2}, widths{1, 2};
  auto grads = run_all(TableBatchedEmbeddingBagBackward{grad, two.bags(), rows, widths});
  EXPECT_TRUE(holds(grads[0], {2, 0, 2}));
  EXPECT_TRUE(holds(grads[1], {8, 10, 16, 22}));
  grads = run_all(TableBatchedEmbeddingBagBackward{grad, two.bags(BagMode::Mean), rows, widths});
  EXPECT_TRUE(holds(grads[1], {4, 5, 8, 11}));
  EXPECT_TRUE(
      holds(run(TableBatchedEmbeddingBagPerSampleWeightsBackward{grad, two.views, two.bags()}),
            {200, 2, 72, 72, 56, 128}));
}

TEST_P(FloatKernels, SgdStepsOnlyTheRowsThatAreLookedUp) {
  const TwoTables two(dtype());
  const Tensor grad = floats({2, 3}, {2, 4, 6, kNaN, 8, 10});
  run_all(TableBatchedEmbeddingBagUpdate{two.written, {}, grad, two.bags(), 0.5});
  EXPECT_TRUE(holds(two.narrow, {0, 10, 99}));
  EXPECT_TRUE(holds(two.wide, {-2, -1, -2, -3}));
}

TEST_P(FloatKernels, AdagradSumsARowsGradientsAndThenStepsOnce) {
  // Row 1 is looked up twice, so its gradient is [2, 14], and the mean of the squares is 100.
  const Tensor grad = floats({1, 2}, {1, 7}), indices = i64({1, 1}), offsets = i64({0, 2});
  for (const Optimizer optimizer : {Optimizer::Adagrad, Optimizer::RowwiseAdagrad}) {
    const bool by_row = optimizer == Optimizer::RowwiseAdagrad;
    Tensor table = floats({2, 2}, {-0.0, 5, 20, 30});
    Tensor state =
        by_row ? vector_of(DType::F32, {3, 96}) : Tensor(DType::F32, {2, 2}, {3, 3, 32, 0});
    const std::array tables{table.output()}, states{state.output()};
    run_all(
        TableBatchedEmbeddingBagUpdate{tables, states, grad, {indices, offsets}, 8, optimizer, 2});
    // The divisors are sqrt(196) + 2, and for Adagrad's first column sqrt(36) + 2.
    EXPECT_TRUE(holds(state, by_row ? Values{3, 196} : Values{3, 3, 36, 196}));
    EXPECT_TRUE(holds(table, {-0.0, 5, by_row ? 19.0 : 18.0, 23}));
  }
}

TEST_P(FloatKernels, TablesTakeBagsAndRepeatsLongerThanABlock) {
  for (const std::int64_t width : {1, 9, 70}) {
    Tensor table = filled(dtype(), {1, width}, 1);
    const Tensor indices = filled(DType::I32, {2050}, 0), offsets = i64({0, 2048, 2050});
    Values sums(width, 2048);
    sums.resize(2 * width, 2);
    EXPECT_TRUE(
        holds(run(TableBatchedEmbeddingBag{std::array{table.view()}, {indices, offsets}}), sums));
    run_all(TableBatchedEmbeddingBagUpdate{
        std::array{table.output()}, {}, filled(dtype(), {2, width}, 1), {indices, offsets}, -1});
    EXPECT_TRUE(holds(table, Values(width, 2051)));
  }
}

TEST_P(Kernels, QuantizedCodesAreUnsignedAndComeLowBitsFirst) {
  const Tensor indices = i64({0, 0, 1}), offsets = i64({0, 1, 3});
  const auto pool = [&](std::int64_t bits, BagMode mode, std::optional<TensorView> weights = {}) {
    const Tensor table =
        quantized_table(quantized_row({0xE4}, bits, 2, -1), quantized_row({0x01}, bits, 0.5, 8));
    return run(
        QuantizedEmbeddingBag{std::array{table.view()}, bits, {indices, offsets, mode, weights}});
  };
  EXPECT_TRUE(holds(pool(8, BagMode::Sum), {455, 463.5}));
  EXPECT_TRUE(holds(pool(4, BagMode::Sum), {7, 27, 15.5, 35}));
  EXPECT_TRUE(holds(pool(2, BagMode::Sum), {-1, 1, 3, 5, 7.5, 9, 11, 13}));
  EXPECT_TRUE(holds(pool(4, BagMode::Mean), {7, 27, 7.75, 17.5}));
  EXPECT_TRUE(holds(pool(4, BagMode::Sum, vector_of(DType::F32, {2, 0, -2})), {14, 54, -17, -16}));
}

TEST_P(Kernels, QuantizedRowsOfEveryLengthDecodeInOrder) {
  for (const std::int64_t bits : {8, 4, 2}) {
    for (const std::int64_t length : kLengths) {
      Values bytes, expected;
      for (std::int64_t i = 0; i < length; ++i) {
        const std::int64_t byte = (i * 37 + 11) % 256;
        bytes.push_back(byte);
        for (int shift = 0; shift < 8; shift += bits)
          expected.push_back(3 * (byte >> shift & ((1 << bits) - 1)) + 0.5);
      }
      const Tensor table =
          quantized_table(quantized_row(bytes, bits, 1, 0), quantized_row(bytes, bits, 3, 0.5));
      EXPECT_TRUE(
          holds(run(QuantizedEmbeddingBag{std::array{table.view()}, bits, {i64({1}), i64({0, 1})}}),
                expected))
          << bits << " bits, " << length << " bytes";
    }
  }
}

TEST_P(Kernels, BadBagsAreNamedAndChangeNoTable) {
  struct Bad {
    Values indices, offsets;
    const char* message;
  };
  const Values rows{2, 0, 1, 1, 0, 1}, starts{0, 2, 2, 4, 6};
  for (const auto& [indices, offsets, message] : std::vector<Bad>{
           {{2, 0, 1, 1, 0, 2}, starts, "indices[5] = 2 is out of range for a table of 2 rows"},
           {{2, -1, 1, 1, 0, 1}, starts, "indices[1] = -1 is out of range for a table of 3 rows"},
           {rows, {1, 2, 2, 4, 6}, "offsets[0] = 1, but must be 0"},
           {rows, {0, 2, 2, 5, 5}, "offsets[4] = 5, but must be the number of indices, 6"},
           {rows, {0, 2, 2, 4, 7}, "offsets[4] = 7 is past the end of the 6 indices"},
           {rows, {0, 2, 1, 4, 6}, "offsets[2] = 1 is less than the offset before it, 2"},
           {rows,
            {0, 2, 4, 6},
            "offsets has 4 entries, but must have 2 for each sample, and one more"}}) {
    TwoTables two(DType::F32);
    two.indices = i64(indices);
    two.offsets = i64(offsets);
    const Tensor grad = filled(DType::F32, {2, 3}, 1);
    const std::array<std::int64_t, 2> sizes{3, 2}, widths{1, 2};
    EXPECT_TRUE(rejects(TableBatchedEmbeddingBag{two.views, two.bags()}, message));
    EXPECT_TRUE(
        rejects(TableBatchedEmbeddingBagBackward{grad, two.bags(), sizes, widths}, message));
    EXPECT_TRUE(rejects(
        TableBatchedEmbeddingBagPerSampleWeightsBackward{grad, two.views, two.bags()}, message));
    EXPECT_TRUE(
        rejects(TableBatchedEmbeddingBagUpdate{two.written, {}, grad, two.bags(), 1}, message));
    EXPECT_TRUE(holds(two.narrow, {1, 10, 100}));
    EXPECT_TRUE(holds(two.wide, {2, 4, 6, 8}));
  }
}

TEST_P(Kernels, BadTablesAndOptionsAreNamed) {
  const TwoTables two(DType::F32), half(DType::F16);
  const Tensor grad = filled(DType::F32, {2, 3}, 1), bytes = filled(DType::U8, {3, 7}, 0);
  const std::array<TensorView, 2> mixed{two.narrow, half.wide}, short_rows{bytes, bytes};
  EXPECT_TRUE(rejects(TableBatchedEmbeddingBag{{}, two.bags()}, "weights is empty"));
  EXPECT_TRUE(rejects(TableBatchedEmbeddingBag{mixed, two.bags()}, "weights[1] has dtype f16"));
  EXPECT_TRUE(rejects(TableBatchedEmbeddingBag{two.views, two.bags(BagMode::Max)}, "mode = 2"));
  EXPECT_TRUE(rejects(QuantizedEmbeddingBag{short_rows, 3, two.bags()}, "bits = 3"));
  EXPECT_TRUE(rejects(QuantizedEmbeddingBag{short_rows, 8, two.bags()},
                      "weights[0] has rows of 7 bytes, but a scale and a bias take 8"));
  TableBatchedEmbeddingBagUpdate update{two.written, {}, grad, two.bags(), kNaN};
  EXPECT_TRUE(rejects(update, "lr = nan"));
  update.lr = 1;
  update.optimizer = Optimizer::Adagrad;
  EXPECT_TRUE(rejects(update, "state has 0 tensors, but adagrad needs 2"));
  update.state = two.written;
  EXPECT_TRUE(rejects(update, "state["));
  const std::array twice{two.written[1], two.written[1]};
  EXPECT_TRUE(rejects(
      TableBatchedEmbeddingBagUpdate{twice, {}, filled(DType::F32, {2, 4}, 1), two.bags(), 1},
      "weights[1] shares its memory with weights[0]"));
}

TEST_P(Kernels, TheUpdateRefusesOperandsThatOverlap) {
  Tensor buffer = filled(DType::F32, {16}, 1);
  const Tensor ones = filled(DType::F32, {1, 4}, 1), indices = i64({0, 1}),
               offsets = i64({0, 1, 2});
  const auto at = [&](std::int64_t first, const Dims& strides, const Dims& sizes = {2, 2}) {
    return OutputView{buffer.output().address(first), DType::F32, sizes, strides};
  };
  const auto refuses = [&](const std::array<OutputView, 2>& tables, const TensorView& grad,
                           const char* message) {
    return rejects(TableBatchedEmbeddingBagUpdate{tables, {}, grad, {indices, offsets}, 1},
                   message);
  };
  const char* const shared = "weights[1] shares its memory with weights[0]";
  EXPECT_TRUE(refuses({at(0, {2, 1}), at(3, {4, 1})}, ones, shared));
  EXPECT_TRUE(refuses({at(0, {4, 1}), at(3, {1, 2})}, ones, shared));
  EXPECT_TRUE(refuses({at(0, {2, 1}), at(8, {1, 1})}, ones, "weights[1] is written, but overlaps"));
  EXPECT_TRUE(refuses({at(0, {2, 1}), at(8, {2, 1})}, at(5, {4, 1}, {1, 4}),
                      "weights[1] shares its memory with grad"));
  EXPECT_TRUE(refuses({at(0, {2, 1}), at(8, {2, 1})}, at(6, {4, -1}, {1, 4}),
                      "grad shares its memory with weights[0]"));

  // Two slices of the same rows, and a gradient right after them.
  const std::array interleaved{at(0, {4, 1}), at(2, {4, 1})};
  run_all(TableBatchedEmbeddingBagUpdate{
      interleaved, {}, at(8, {4, 1}, {1, 4}), {indices, offsets}, 1});
  EXPECT_TRUE(holds(buffer, {0, 0, 1, 1, 1, 1, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1}));
}

}  // namespace
}  // namespace assay::test
