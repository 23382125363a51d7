// Times table_batched_embedding_bag beside a loop that only loads one number from each cache line
// of the same rows, on one thread. Rows come at random from 512 MiB of tables, so from memory.
// docs/cpu-kernels.md has the results.

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "assay/cpu.hpp"

namespace assay {
namespace {

constexpr std::int64_t kLineFloats = 16, kTables = 8, kTableFloats = 16 << 20;
constexpr std::int64_t kSamples = 256, kBagLength = 40, kTableEntries = kSamples * kBagLength;
constexpr std::array<std::int64_t, 6> kRowsAhead{2, 4, 8, 16, 32, 64};
constexpr int kRounds = 21;

struct alignas(kLineFloats * sizeof(float)) Line {
  std::array<std::uint32_t, kLineFloats> words;
};

/// `rows` has `rows_ahead` spare entries at its end.
template <std::int64_t kLines>
[[gnu::noinline]] std::uint32_t load_lines(const Line* table, const std::int64_t* rows,
                                           std::int64_t rows_ahead) {
  std::uint32_t bits = 0;
  for (std::int64_t t = 0; t < kTables; ++t, table += kTableFloats / kLineFloats) {
    for (std::int64_t i = 0; i < kTableEntries; ++i, ++rows) {
#pragma GCC unroll 16
      for (std::int64_t k = 0; k < kLines; ++k) {
        __builtin_prefetch(table + rows[rows_ahead] * kLines + k);
        bits |= table[*rows * kLines + k].words[0];
      }
    }
  }
  return bits;
}

template <std::int64_t kLines>
void compare(const std::vector<Line>& memory) {
  const std::int64_t width = kLines * kLineFloats, rows = kTableFloats / width;
  const std::int64_t entries = kTables * kTableEntries;
  std::vector<std::int64_t> indices(entries + kRowsAhead.back()), offsets;
  for (std::int64_t at = 0; at <= entries; at += kBagLength) offsets.push_back(at);
  std::vector<TensorView> weights;
  for (std::int64_t t = 0; t < kTables; ++t) {
    const void* const first = &memory[t * kTableFloats / kLineFloats];
    weights.push_back(contiguous_view(first, DType::F32, {rows, width}));
  }
  std::vector<Line> out(kSamples * kTables * kLines);
  const TableBatchedEmbeddingBag op{
      weights,
      {contiguous_view(static_cast<void*>(indices.data()), DType::I64, {entries}),
       contiguous_view(static_cast<void*>(offsets.data()), DType::I64, {std::ssize(offsets)})},
      contiguous_view(static_cast<void*>(out.data()), DType::F32, {kSamples, kTables * width})};

  std::vector<std::function<void()>> loops{[&] { cpu::run(op); }};
  for (const std::int64_t ahead : kRowsAhead) {
    loops.emplace_back(
        [&, ahead] { out[0].words[0] = load_lines<kLines>(memory.data(), indices.data(), ahead); });
  }
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat.
  std::vector<std::vector<double>> times(loops.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t k = 0; k < loops.size(); ++k) {
      for (std::int64_t& index : indices) index = static_cast<std::int64_t>(random() % rows);
      const auto start = std::chrono::steady_clock::now();
      loops[k]();
      const std::chrono::duration<double, std::nano> time =
          std::chrono::steady_clock::now() - start;
      times[k].push_back(time.count() / static_cast<double>(entries * kLines));
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) {
    std::ranges::sort(each);
    medians.push_back(each[kRounds / 2]);
  }
  const double fastest = *std::min_element(medians.begin() + 1, medians.end());
  fmt::print("{:5} {:9.2f} {:12.2f}\n", width, medians[0], fastest);
}

}  // namespace
}  // namespace assay

int main() {
  omp_set_num_threads(1);
  const std::vector<assay::Line> memory(assay::kTables * assay::kTableFloats / assay::kLineFloats);
  fmt::print("ns for each cache line\nwidth    kernel   loads alone\n");
  assay::compare<1>(memory);
  assay::compare<2>(memory);
  assay::compare<4>(memory);
  assay::compare<8>(memory);
  assay::compare<16>(memory);
}
