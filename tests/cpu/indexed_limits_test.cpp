#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <typeinfo>
#include <vector>

#include "tests/cpu/trial.hpp"
#include "tests/cpu/tunings.hpp"

// Paths of the indexed kernels that only sizes beyond those of a quick trial reach.
namespace assay::testing {
namespace {

TEST(IndexedLimits, OutputsThatAreStreamedAreRight) {
  constexpr std::int64_t kRows = 33000;
  const UsingTuning streaming(kStreamingTuning);
  omp_set_num_threads(2);
  Trial trial(0);
  std::vector<std::int64_t> indices(kRows);
  for (std::int64_t& row : indices)
    row = trial.one_in(2) ? trial.between(0, 9999) : trial.between(20000, kRows - 1);
  const TensorView index_view = contiguous_view(indices.data(), DType::I64, {kRows});
  const Bags bags{contiguous_view(indices.data(), DType::I64, {kRows, 1})};
  const std::array counts{kRows};

  for (const std::int64_t columns : {64, 67}) {
    const std::int64_t size = kRows * columns;
    std::vector<double> in(size);
    std::iota(in.begin(), in.end(), 1);
    std::vector<double> gathered(size);
    std::vector<double> scattered(size);
    std::vector<std::int64_t> winners(size);
    for (std::int64_t i = 0; i < size; ++i) {
      winners[i] = indices[i / columns];
      gathered[i] = in[winners[i] * columns + i % columns];
      scattered[winners[i] * columns + i % columns] += in[i];
    }
    // Rows of 64 are whole cache lines, and the others start anywhere in one.
    std::vector<double> buffer(size + 16);
    double* out = buffer.data() + 1;
    while ((reinterpret_cast<std::uintptr_t>(out) % 64 == 0) != (columns == 64)) ++out;
    const auto expect = [&](const auto& op, const std::vector<double>& expected) {
      std::ranges::fill(buffer, -1);
      cpu::run(op);
      EXPECT_TRUE(std::equal(expected.begin(), expected.end(), out) && out[-1] == -1 &&
                  out[size] == -1)
          << typeid(op).name() << " with " << columns << " columns";
    };
    const std::array widths{columns};
    const TensorView matrix = contiguous_view(in.data(), DType::F64, {kRows, columns});
    const OutputView table = contiguous_view(out, DType::F64, {kRows, columns});
    expect(BatchIndexSelect{contiguous_view(in.data(), DType::F64, {size}),
                            {index_view, counts, counts, widths},
                            contiguous_view(out, DType::F64, {size})},
           gathered);
    std::vector<std::int64_t> owners(kRows);
    std::vector<std::int64_t> bag_sizes(kRows);
    expect(EmbeddingBag{.weight = matrix,
                        .bags = bags,
                        .output = table,
                        .offset2bag = contiguous_view(owners.data(), DType::I64, {kRows}),
                        .bag_size = contiguous_view(bag_sizes.data(), DType::I64, {kRows}),
                        .max_indices = contiguous_view(owners.data(), DType::I64, {0})},
           gathered);
    expect(
        EmbeddingBagBackward{
            .grad = matrix, .bags = bags, .num_weights = kRows, .grad_weight = table},
        scattered);
    expect(EmbeddingBagBackward{.grad = matrix,
                                .bags = bags,
                                .num_weights = kRows,
                                .mode = BagMode::Max,
                                .max_indices =
                                    contiguous_view(winners.data(), DType::I64, {kRows, columns}),
                                .grad_weight = table},
           scattered);
  }
}

// One thread adds the terms of a small table as they come, and several sort them into bags.
TEST(IndexedLimits, ASmallTablesGradientHasTheSameBitsOnAnyThreadCount) {
  constexpr std::int64_t kRows = 300, kColumns = 40, kBags = 500, kLength = 20;
  Trial trial(0);
  std::vector<std::int64_t> indices(kBags * kLength);
  for (std::int64_t& row : indices) row = trial.between(0, kRows - 1);
  std::vector<float> grad(kBags * kColumns);
  for (float& value : grad) value = trial.between(-9999, 9999) / 777.0F;
  const auto gradient_on = [&](int threads, BagMode mode) {
    std::vector<float> out(kRows * kColumns);
    omp_set_num_threads(threads);
    cpu::run(EmbeddingBagBackward{
        .grad = contiguous_view(grad.data(), DType::F32, {kBags, kColumns}),
        .bags = {contiguous_view(indices.data(), DType::I64, {kBags, kLength})},
        .num_weights = kRows,
        .mode = mode,
        .grad_weight = contiguous_view(out.data(), DType::F32, {kRows, kColumns})});
    return out;
  };
  for (const std::string& target : cpu::targets()) {
    cpu::use_target(target);
    for (const BagMode mode : {BagMode::Sum, BagMode::Mean}) {
      EXPECT_TRUE(gradient_on(1, mode) == gradient_on(3, mode)) << target;
    }
  }
  cpu::use_target("");
}

TEST(IndexedLimits, MaxNamesRowsPast32Bits) {
  constexpr std::int64_t kRows = std::int64_t{1} << 40;
  constexpr std::int64_t kColumns = 20;
  const std::vector<float> row(kColumns, 1);
  const std::array<std::int64_t, 4> indices{kRows - 1, 0, kRows - 2, 1};
  EmbeddingBag op{.weight = {row.data(), DType::F32, {kRows, kColumns}, {0, 1}},
                  .bags = {contiguous_view(indices.data(), DType::I64, {2, 2})},
                  .mode = BagMode::Max};
  Trial trial(0);
  const auto types = output_types(op);
  op.output = trial.output(types[0]);
  op.offset2bag = trial.output(types[1]);
  op.bag_size = trial.output(types[2]);
  op.max_indices = trial.output(types[3]);
  cpu::run(op);
  for (std::int64_t i = 0; i < 2 * kColumns; ++i)
    EXPECT_EQ(integer_at(op.max_indices, i), indices[i / kColumns * 2]);
}

TEST(IndexedLimits, AMillionEqualTermsStayAccurate) {
  constexpr std::int64_t kCount = 1'000'000;
  const float tenth = 0.1F;
  const std::int64_t zero = 0;
  const TensorView zeros{&zero, DType::I64, {kCount, 1}, {0, 0}};
  const TensorView tenths{&tenth, DType::F32, {kCount, 1}, {0, 0}};
  const double exact = kCount * double{tenth};
  for (const BagMode mode : {BagMode::Sum, BagMode::Max}) {
    float sum = 0;
    cpu::run(EmbeddingBagBackward{.grad = tenths,
                                  .bags = {zeros},
                                  .num_weights = 1,
                                  .mode = mode,
                                  .max_indices = zeros,
                                  .grad_weight = contiguous_view(&sum, DType::F32, {1, 1})});
    EXPECT_NEAR(sum, exact, 128 * 0x1p-24 * exact);
  }
}

}  // namespace
}  // namespace assay::testing
