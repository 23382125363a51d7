#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <vector>

#include "assay/elements.hpp"
#include "tests/cpu/trial.hpp"

namespace assay::testing {
namespace {

constexpr int kTableTrials = 80;

struct Limits {
  std::int64_t rows, width, samples, entries;
};

struct Tables {
  std::vector<std::int64_t> rows, widths;
  std::int64_t samples, total_width = 0;
  TableBags bags;
};

/// Widths around every tile, long bags, several blocks of bags, and sorts of one to three passes.
/// Each width is a multiple of `step`.
Tables random_tables(Trial& trial, DType dtype, std::int64_t step = 1) {
  const auto most = trial.pick<Limits>({{9, 280, 4, 24},
                                        {9, 280, 4, 24},
                                        {40, 140, 2, 220},
                                        {3, 20, 3, 2600},
                                        {60, 36, 30, 300},
                                        {5000, 4, 700, 2500},
                                        {5000, 4, 9, 20}});
  Tables tables{.samples = trial.between(1, most.samples)};
  std::vector<std::int64_t> indices, offsets;
  for (std::int64_t count = trial.between(1, 3); count > 0; --count) {
    const std::int64_t rows = tables.rows.emplace_back(trial.between(1, most.rows));
    std::int64_t width = trial.between(0, most.width) / step * step;
    if (most.width > 128 && trial.one_in(3)) width = trial.pick({64, 124, 128, 252, 256, 512});
    tables.total_width += tables.widths.emplace_back(width);
    const std::int64_t first = std::ssize(indices), entries = trial.between(0, most.entries);
    for (std::int64_t sample = 0; sample < tables.samples; ++sample)
      offsets.push_back(first + (sample == 0 ? 0 : trial.between(0, entries)));
    const std::int64_t hot = trial.one_in(2) ? trial.between(0, rows - 1) : -1;
    for (std::int64_t i = 0; i < entries; ++i)
      indices.push_back(hot >= 0 && trial.one_in(2) ? hot : trial.between(0, rows - 1));
  }
  offsets.push_back(std::ssize(indices));
  std::ranges::sort(offsets);
  tables.bags = {trial.indices(indices), trial.indices(offsets)};
  if (trial.one_in(3)) {
    tables.bags.mode = BagMode::Mean;
  } else if (trial.one_in(2)) {
    tables.bags.per_sample_weights =
        trial.input({dtype, {std::ssize(indices)}}, [&] { return trial.between(-4, 4) / 2.0; });
  }
  return tables;
}

bool is_mean(const Tables& tables) { return tables.bags.mode == BagMode::Mean; }

TEST(TableTrials, Forward) {
  run_trials(kTableTrials, [](Trial& trial) {
    const DType dtype = trial.one_in(2) ? DType::F32 : trial.pick(kFloatDTypes);
    const Tables tables = random_tables(trial, dtype);
    std::vector<TensorView> weights;
    for (std::size_t t = 0; t < tables.rows.size(); ++t)
      weights.push_back(trial.input({dtype, {tables.rows[t], tables.widths[t]}}));
    const OutputView output = trial.output({dtype, {tables.samples, tables.total_width}});
    trial.check(TableBatchedEmbeddingBag{weights, tables.bags, output}, is_mean(tables) ? 4 : 0, 2);
  });
}

/// Scales and biases are small multiples of 1/2, so that sums are exact.
TensorView quantized_table(Trial& trial, std::int64_t rows, std::int64_t width, std::int64_t bits) {
  const std::int64_t codes = width * bits / 8, bytes = codes - quantized_code_bytes(0, bits);
  const DType dtype = quantized_scale_dtype(bits);
  std::int64_t at = 0;
  std::array<std::uint8_t, 8> pair{};
  const auto next_byte = [&]() -> double {
    const std::int64_t column = at++ % bytes;
    if (column < codes) return trial.between(0, 255);
    if (column == codes) {
      store_real(dtype, pair.data(), trial.between(-2, 2) / 2.0);
      store_real(dtype, &pair.at(size_of(dtype)), trial.between(-9, 9) / 2.0);
    }
    return pair.at(column - codes);
  };
  return trial.input({DType::U8, {rows, bytes}}, next_byte, false);
}

TEST(TableTrials, Quantized) {
  run_trials(kTableTrials, [](Trial& trial) {
    const std::int64_t bits = trial.pick({8, 4, 2});
    const Tables tables = random_tables(trial, DType::F32, 8 / bits);
    std::vector<TensorView> weights;
    for (std::size_t t = 0; t < tables.rows.size(); ++t)
      weights.push_back(quantized_table(trial, tables.rows[t], tables.widths[t], bits));
    const OutputView output = trial.output({DType::F32, {tables.samples, tables.total_width}});
    trial.check(QuantizedEmbeddingBag{weights, bits, tables.bags, output}, is_mean(tables) ? 4 : 0,
                256);
  });
}

TEST(TableTrials, AQuantizedRowMayBeOneByteRepeated) {
  // Many tiles for each entry of a full block: the prefetch must not run past the block's list.
  constexpr std::int64_t kEntries = 1024, kCodes = 512;
  Trial trial(0);
  const std::uint8_t byte = 0x40;
  const std::array weights{TensorView{&byte, DType::U8, {1, kCodes + 4}, {0, 0}}};
  const TableBags bags{trial.indices(std::vector<std::int64_t>(kEntries)),
                       trial.indices({0, kEntries})};
  trial.check(QuantizedEmbeddingBag{weights, 4, bags, trial.output({DType::F32, {1, 2 * kCodes}})});
}

TEST(TableTrials, Backward) {
  run_trials(kTableTrials, [](Trial& trial) {
    const DType dtype = trial.one_in(2) ? DType::F32 : trial.pick(kFloatDTypes);
    const Tables tables = random_tables(trial, dtype);
    std::vector<OutputView> gradients;
    for (std::size_t t = 0; t < tables.rows.size(); ++t)
      gradients.push_back(trial.output({dtype, {tables.rows[t], tables.widths[t]}}));
    const TensorView grad = trial.input({dtype, {tables.samples, tables.total_width}});
    // In a mean, each bag adds at most 2 in magnitude to a row.
    trial.check(
        TableBatchedEmbeddingBagBackward{grad, tables.bags, tables.rows, tables.widths, gradients},
        is_mean(tables) ? 110 : 0, 2.0 * tables.samples);
  });
}

/// The backward op has the same sums and covers the mean, so here each gradient is exact.
TEST(TableTrials, Update) {
  run_trials(kTableTrials / 2, [](Trial& trial) {
    const auto optimizer =
        trial.pick({Optimizer::Sgd, Optimizer::Adagrad, Optimizer::RowwiseAdagrad});
    DType dtype = trial.one_in(2) ? DType::F32 : trial.pick(kFloatDTypes);
    // A row's step comes from its f32 state, and so lacks the precision of f64.
    if (optimizer == Optimizer::RowwiseAdagrad && dtype == DType::F64) dtype = DType::F32;
    Tables tables = random_tables(trial, dtype);
    tables.bags.mode = BagMode::Sum;
    std::vector<OutputView> weights, state;
    for (std::size_t t = 0; t < tables.rows.size(); ++t) {
      const Dims sizes{tables.rows[t], tables.widths[t]};
      weights.push_back(trial.in_place(trial.input({dtype, sizes})));
      if (optimizer == Optimizer::Sgd) continue;
      const TensorType type{DType::F32, optimizer == Optimizer::Adagrad ? sizes : Dims{sizes[0]}};
      state.push_back(trial.in_place(trial.input(type, [&] { return trial.between(0, 4); })));
    }
    const TensorView grad = trial.input({dtype, {tables.samples, tables.total_width}});
    // A row-wise step is at most lr times the root of the width.
    trial.check(
        TableBatchedEmbeddingBagUpdate{weights, state, grad, tables.bags, 0.5, optimizer, 0.25},
        optimizer == Optimizer::Sgd ? 0 : 80, 12);
  });
}

}  // namespace
}  // namespace assay::testing
