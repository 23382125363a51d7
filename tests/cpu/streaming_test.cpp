// Outputs of many megabytes bypass the cache, which needs aligned stores between ragged ends.

#include <gtest/gtest.h>
#include <omp.h>

#include <cstring>
#include <numeric>
#include <vector>

#include "assay/cpu.hpp"
#include "assay/elements.hpp"
#include "optimized/cpu/base/streaming.hpp"
#include "tests/cpu/tunings.hpp"

namespace assay {
namespace {

struct Case {
  DType dtype;
  Dims sizes;
  std::int64_t dim;
  std::int64_t offset;  ///< Of the output from a cache line, in elements.
  int threads = 2;
};

template <class Run>
void expect_streaming_changes_nothing(const Case& test, const Run& run) {
  constexpr std::int64_t kPeriod = 1999;
  const std::int64_t size = size_of(test.dtype);
  const std::int64_t bytes = product(test.sizes) * size;
  std::vector<char> x(bytes + kPeriod * size);
  for (std::int64_t i = 0; i < kPeriod; ++i) store_real(test.dtype, &x[i * size], i / 512.0);
  for (std::int64_t at = kPeriod * size; at < bytes; at += kPeriod * size) {
    std::memcpy(&x[at], x.data(), kPeriod * size);
  }
  std::vector<char> buffer(bytes + 256);
  char* out = &buffer[64 + -reinterpret_cast<std::uintptr_t>(buffer.data()) % 64];
  const auto result_on = [&](int threads, const cpu::Tuning& tuning) {
    const testing::UsingTuning chosen(tuning);
    std::memset(buffer.data(), 0x55, buffer.size());
    omp_set_num_threads(threads);
    run(contiguous_view(x.data(), test.dtype, test.sizes),
        contiguous_view(out + test.offset * size, test.dtype, test.sizes));
    return buffer;
  };
  for (const std::string& target : cpu::targets()) {
    // It has no streaming stores.
    if (target == "portable") continue;
    cpu::use_target(target);
    EXPECT_TRUE(result_on(8, testing::kCachedTuning) ==
                result_on(test.threads, testing::kStreamingTuning))
        << target << ": " << to_string(test.sizes) << " on dim " << test.dim << ", offset "
        << test.offset;
  }
  cpu::use_target("");
}

const std::vector<Case> kCases{{DType::F32, {300, 1001}, 1, 0}, {DType::F32, {300, 1001}, 0, 3},
                               {DType::F32, {3280, 64}, 1, 0},  {DType::F32, {30001, 7}, 1, 1},
                               {DType::F32, {3, 70016}, 0, 0},  {DType::F32, {3, 70016}, 0, 15},
                               {DType::F32, {1, 300001}, 1, 9}, {DType::BF16, {420, 1001}, 1, 0},
                               {DType::F64, {105, 1001}, 1, 7}, {DType::BF16, {3283, 64}, 1, 0, 1},
                               {DType::BF16, {50, 3001}, 0, 5}};

TEST(Tuning, IsChosenByVendorAndFamily) {
  EXPECT_EQ(cpu::tuning_for("AuthenticAMD", 0xa00f11).name, "Zen 3");
  EXPECT_EQ(cpu::tuning_for("AuthenticAMD", 0xb00f21).name, "Zen 5");
  EXPECT_EQ(cpu::tuning_for("AuthenticAMD", 0x830f10).name, "default");
  EXPECT_EQ(cpu::tuning_for("GenuineIntel", 0x806f8).name, "default");
  EXPECT_EQ(cpu::tuning_for("GenuineIntel", 0xa00f11).name, "default");
}

TEST(Tuning, DecidesWhatIsStreamed) {
  const auto is_streamed = [](std::uint32_t signature, int threads, std::int64_t mebibytes) {
    const testing::UsingTuning chosen(cpu::tuning_for("AuthenticAMD", signature));
    omp_set_num_threads(threads);
    return cpu::outgrows_cache(mebibytes << 20);
  };
  constexpr std::uint32_t kZen3 = 0xa00f11, kZen5 = 0xb00f21;
  EXPECT_FALSE(is_streamed(kZen3, 1, 10));
  EXPECT_TRUE(is_streamed(kZen5, 1, 10));
  EXPECT_FALSE(is_streamed(kZen5, 2, 10));
  EXPECT_TRUE(is_streamed(kZen3, 2, 24));
  EXPECT_FALSE(is_streamed(kZen3, 8, 24));
}

TEST(Streaming, Softmax) {
  for (const Case& test : kCases) {
    expect_streaming_changes_nothing(test, [&](const TensorView& x, const OutputView& out) {
      cpu::run(Softmax{SoftmaxKind::Plain, x, test.dim, out});
    });
  }
}

TEST(Streaming, BroadcastedSum) {
  for (const Case& test : kCases) {
    expect_streaming_changes_nothing(test, [&](const TensorView& x, const OutputView& out) {
      cpu::run(BroadcastedReduce{x, test.dim, Reduction::Sum, out});
    });
  }
}

TEST(Streaming, Norms) {
  for (const Case& test :
       {Case{DType::F32, {1100, 1001}, 1, 3, 1}, Case{DType::BF16, {2100, 1051}, 1, 0, 1},
        Case{DType::BF16, {16400, 128}, 1, 0, 1}, Case{DType::F64, {2100, 512}, 1, 0}}) {
    expect_streaming_changes_nothing(test, [&](const TensorView& x, const OutputView& out) {
      cpu::run(Norm{.self = x, .weight = row_at(x, 1), .out = out});
    });
    expect_streaming_changes_nothing(test, [&](const TensorView& x, const OutputView& out) {
      cpu::run(NormBackward{.kind = NormKind::Rms, .self = x, .grad_out = x, .grad_self = out});
    });
  }
}

/// Rows below `rows` in no order, some of them repeated.
std::vector<std::int64_t> scattered_rows(std::int64_t count, std::int64_t rows) {
  std::vector<std::int64_t> indices(count);
  for (std::int64_t i = 0; i < count; ++i) indices[i] = i * i % rows;
  return indices;
}

TEST(Streaming, SixteenBitBagsAndTheirGradients) {
  for (const Case& test :
       {Case{DType::BF16, {66000, 64}, 0, 0, 1}, Case{DType::F16, {44000, 96}, 0, 0, 1},
        Case{DType::BF16, {26500, 160}, 0, 0, 1}, Case{DType::BF16, {16500, 256}, 0, 0, 1}}) {
    const std::int64_t rows = test.sizes[0];
    const std::vector<std::int64_t> indices = scattered_rows(2 * rows, rows);
    const Bags bags{contiguous_view(indices.data(), DType::I64, {rows, 2})};
    std::vector<std::int64_t> owners(2 * rows), sizes(rows);
    expect_streaming_changes_nothing(test, [&](const TensorView& x, const OutputView& out) {
      cpu::run(EmbeddingBag{.weight = x,
                            .bags = bags,
                            .output = out,
                            .offset2bag = contiguous_view(owners.data(), DType::I64, {2 * rows}),
                            .bag_size = contiguous_view(sizes.data(), DType::I64, {rows}),
                            .max_indices = contiguous_view(sizes.data(), DType::I64, {0})});
    });
    expect_streaming_changes_nothing(test, [&](const TensorView& x, const OutputView& out) {
      cpu::run(
          EmbeddingBagBackward{.grad = x, .bags = bags, .num_weights = rows, .grad_weight = out});
    });
  }
}

// The tables go in groups, and each group writes a part of every output row.
TEST(Streaming, PermutedSelect) {
  constexpr std::int64_t kTables = 60, kRows = 260;
  std::vector<std::int64_t> widths(kTables);
  for (std::int64_t t = 0; t < kTables; ++t) widths[t] = t * 163 % 300;
  const std::vector<std::int64_t> rows(kTables, kRows);
  const std::vector<std::int64_t> indices = scattered_rows(kTables * kRows, kRows);
  const TableBatch tables{contiguous_view(indices.data(), DType::I64, {kTables * kRows}), rows,
                          rows, widths, true};
  const std::int64_t size = kRows * std::reduce(widths.begin(), widths.end());
  ASSERT_GT(size * sizeof(float), 8U << 20);
  expect_streaming_changes_nothing({DType::F32, {size}, 0, 3, 1},
                                   [&](const TensorView& x, const OutputView& out) {
                                     cpu::run(BatchIndexSelect{x, tables, out});
                                   });
}

}  // namespace
}  // namespace assay
