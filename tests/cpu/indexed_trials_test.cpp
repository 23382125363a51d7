#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <vector>

#include "tests/cpu/trial.hpp"

namespace assay::testing {
namespace {

constexpr int kTrials = 100;

struct Shape {
  std::int64_t rows, columns, entries;
};

/// Widths around every tile, and now and then long bags, tables of many windows, or several panels.
Shape random_shape(Trial& trial) {
  if (trial.one_in(100)) return {trial.between(1, 3), trial.between(1025, 1040), 1100};
  const Shape most = trial.pick<Shape>({{9, 150, 30},
                                        {9, 150, 30},
                                        {9, 20, 300},
                                        {9, 20, 300},
                                        {9, 70, 300},
                                        {50, 9, 6000},
                                        {3000, 9, 4000},
                                        {3, 1100, 4}});
  return {trial.between(1, most.rows), trial.between(0, most.columns),
          trial.between(0, most.entries)};
}

DType index_dtype(Trial& trial) { return trial.pick({DType::I32, DType::I64}); }

/// Half of the time, most are one row.
TensorView row_numbers(Trial& trial, const TensorType& type, std::int64_t rows,
                       std::int64_t lowest = 0) {
  const bool skewed = trial.one_in(2);
  const std::int64_t hot = trial.between(0, rows - 1);
  return trial.input(
      type, [&] { return skewed && !trial.one_in(4) ? hot : trial.between(lowest, rows - 1); });
}

Bags random_bags(Trial& trial, const Shape& shape) {
  Bags bags{.padding_idx = trial.one_in(3) ? trial.between(0, shape.rows - 1) : -1};
  const std::int64_t count = std::min<std::int64_t>(trial.pick({1, 2, 7, 600}), shape.entries + 1);
  if (trial.one_in(4)) {
    bags.indices =
        row_numbers(trial, {index_dtype(trial), {count, shape.entries / count + 1}}, shape.rows);
    return bags;
  }
  bags.indices = row_numbers(trial, {index_dtype(trial), {shape.entries}}, shape.rows);
  bags.include_last_offset = trial.one_in(2);
  std::vector<std::int64_t> starts{0};
  while (std::ssize(starts) < count) starts.push_back(trial.between(0, shape.entries));
  std::ranges::sort(starts);
  bags.offsets = trial.indices(starts);
  return bags;
}

/// The inputs of any of the bag ops.
struct BagInputs {
  BagInputs(Trial& trial, std::int64_t highest_mode)
      : shape(random_shape(trial)),
        dtype(trial.pick(kFloatDTypes)),
        mode(to_bag_mode(trial.between(0, highest_mode))),
        bags(random_bags(trial, shape)),
        weight(trial.input({dtype, {shape.rows, shape.columns}})),
        grad(trial.input({dtype, {bags.count(), shape.columns}})) {
    if (mode == BagMode::Sum && trial.one_in(2)) scales = trial.input({dtype, bags.indices.sizes});
  }

  Shape shape;
  DType dtype;
  BagMode mode;
  Bags bags;
  TensorView weight, grad;
  std::optional<TensorView> scales;
};

void check_forward(Trial& trial, EmbeddingBag op) {
  const auto types = output_types(op);
  op.output = trial.output(types[0]);
  op.offset2bag = trial.output(types[1]);
  op.bag_size = trial.output(types[2]);
  op.max_indices = trial.output(types[3]);
  // The reference rounds each term of a mean, so an exact zero comes out as a tiny non-zero value.
  trial.check(op, op.mode == BagMode::Mean ? 4 : 0, 2);
}

TEST(IndexedTrials, EmbeddingBag) {
  run_trials(2 * kTrials, [](Trial& trial) {
    const BagInputs in(trial, 2);
    check_forward(trial, {in.weight, in.bags, in.mode, in.scales});
  });
}

// These widths are summed as their even and their odd columns.
TEST(IndexedTrials, Bf16BagsOfWholeTiles) {
  run_trials(30, [](Trial& trial) {
    trial.use_plain_layouts();
    const Shape shape{9, trial.pick({32, 64, 128, 192, 256}), trial.pick({20, 300, 1500})};
    EmbeddingBag op{trial.input({DType::BF16, {shape.rows, shape.columns}}),
                    random_bags(trial, shape), to_bag_mode(trial.between(0, 1))};
    if (op.mode == BagMode::Sum && trial.one_in(2)) {
      op.per_sample_weights = trial.input({DType::BF16, op.bags.indices.sizes});
    }
    check_forward(trial, op);
  });
}

TEST(IndexedTrials, EmbeddingBagBackward) {
  run_trials(kTrials, [](Trial& trial) {
    const BagInputs in(trial, 2);
    EmbeddingBagBackward op{in.grad, in.bags, in.shape.rows, in.mode, trial.one_in(3), in.scales};
    op.max_indices = row_numbers(trial, {in.bags.index_dtype(), in.grad.sizes}, in.shape.rows, -1);
    op.grad_weight = trial.output(in.weight.type());
    // In a mean, each bag adds at most 2 in magnitude to a row.
    const bool rounds = in.mode == BagMode::Mean || op.scale_grad_by_freq;
    trial.check(op, rounds ? 128 : 0, 2.0 * in.bags.count());
  });
}

TEST(IndexedTrials, EmbeddingBagSparseBackward) {
  run_trials(kTrials, [](Trial& trial) {
    const BagInputs in(trial, 1);
    EmbeddingBagSparseBackward op{in.grad, in.bags, in.shape.rows, in.mode, in.scales};
    const auto types = output_types(op);
    op.rows = trial.output(types[0]);
    op.values = trial.output(types[1]);
    op.count = trial.output(types[2]);
    trial.check(op, in.mode == BagMode::Mean ? 2 : 0);
  });
}

TEST(IndexedTrials, EmbeddingBagPerSampleWeightsBackward) {
  run_trials(kTrials, [](Trial& trial) {
    const BagInputs in(trial, 0);
    trial.check(EmbeddingBagPerSampleWeightsBackward{
        in.grad, in.weight, in.bags, trial.output({in.dtype, in.bags.indices.sizes})});
  });
}

TEST(IndexedTrials, BatchIndexSelectAndBackward) {
  run_trials(2 * kTrials, [](Trial& trial) {
    const Shape shape = random_shape(trial);
    const bool permuted = trial.one_in(2);
    const int tables = shape.entries < 5 && trial.one_in(4) ? 140 : trial.pick({1, 2, 3});
    std::vector<std::int64_t> counts, rows, columns, indices;
    for (int t = 0; t < tables; ++t) {
      counts.push_back(permuted ? shape.entries : trial.between(0, shape.entries));
      rows.push_back(trial.between(1, shape.rows));
      columns.push_back(trial.between(0, shape.columns / (tables > 3 ? 16 : 1)));
      for (std::int64_t i = 0; i < counts[t]; ++i) indices.push_back(trial.between(0, rows[t] - 1));
    }
    const TableBatch batch{trial.indices(indices), counts, rows, columns, permuted};
    const auto elements_in = [&](const std::vector<std::int64_t>& heights) {
      return Dims{
          std::inner_product(heights.begin(), heights.end(), columns.begin(), std::int64_t{0})};
    };
    const bool backward = trial.one_in(2);
    const DType dtype = backward ? trial.pick(kFloatDTypes) : trial.pick(kAllDTypes);
    const TensorView from = trial.input({dtype, elements_in(backward ? counts : rows)});
    const OutputView to = trial.output({dtype, elements_in(backward ? rows : counts)});
    if (backward) {
      trial.check(BatchIndexSelectBackward{from, batch, to});
    } else {
      trial.check(BatchIndexSelect{from, batch, to});
    }
  });
}

TEST(IndexedTrials, GroupIndexSelectAndBackward) {
  run_trials(2 * kTrials, [](Trial& trial) {
    const bool backward = trial.one_in(2);
    std::vector<TensorView> from, indices;
    std::vector<OutputView> to;
    std::vector<std::int64_t> rows;
    for (std::int64_t k = trial.between(0, 3); k > 0; --k) {
      const Shape shape = random_shape(trial);
      TensorType table{backward ? trial.pick(kFloatDTypes) : trial.pick(kAllDTypes),
                       trial.pick<Dims>({{shape.rows},
                                         {shape.rows, shape.columns},
                                         {shape.rows, trial.between(1, 2), shape.columns / 4,
                                          trial.between(1, 3)}})};
      TensorType selected = table;
      selected.sizes[0] = shape.entries;
      from.push_back(trial.input(backward ? selected : table));
      to.push_back(trial.output(backward ? table : selected));
      indices.push_back(row_numbers(trial, {index_dtype(trial), {shape.entries}}, shape.rows));
      rows.push_back(shape.rows);
    }
    if (backward) {
      trial.check(GroupIndexSelectBackward{from, indices, rows, to});
    } else {
      trial.check(GroupIndexSelect{from, indices, to});
    }
  });
}

}  // namespace
}  // namespace assay::testing
