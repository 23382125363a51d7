#include <fmt/format.h>

#include <algorithm>

#include "ops/common/workloads.hpp"
#include "ops/table_bags/table_bags.hpp"

namespace assay::ops::table_bags {
namespace {

struct Tables {
  std::string name;
  std::vector<TableShape> shapes;
};

Tables alike(int count, std::int64_t rows, std::int64_t width) {
  return {fmt::format("{}x{}x{}", count, rows, width), std::vector(count, TableShape{rows, width})};
}

/// The sizes of the 26 categorical features of Criteo's Kaggle click logs.
Tables criteo(std::int64_t most_rows, std::int64_t width) {
  Tables tables{fmt::format("criteo {}x{}", most_rows, width)};
  for (const std::int64_t rows : {1460,  583,  10131227, 2202608, 305, 24,     12517,   633,   3,
                                  93145, 5683, 8351593,  3194,    27,  14992,  5461306, 10,    5652,
                                  2173,  4,    7046547,  18,      15,  286181, 105,     142572})
    tables.shapes.push_back({std::min(rows, most_rows), width});
  return tables;
}

/// Rows from 10 to 100,000, and widths from 16 to 256.
Tables mixed() {
  Tables tables{"32 mixed"};
  for (int t = 0; t < 32; ++t) {
    tables.shapes.push_back({std::array{10, 300, 5000, 100000}.at(t % 4),
                             std::array{16, 32, 48, 64, 96, 128, 256}.at(t % 7)});
  }
  return tables;
}

Tables one_tall() {
  Tables tables = alike(8, 1000, 16);
  tables.name = "10000000x16 and 7 small";
  tables.shapes.front().rows = 10000000;
  return tables;
}

struct Batch {
  Tables tables;
  std::int64_t samples, length;
  bool zipf = false;
  bool ragged = false;
  bool mean = false;
  bool weighted = false;
  Storage data{};

  std::int64_t bags() const { return std::ssize(tables.shapes) * samples; }

  std::string each_table(const std::function<std::string(int, TableShape)>& text) const {
    std::vector<std::string> members;
    for (const TableShape& table : tables.shapes)
      members.push_back(text(static_cast<int>(members.size()) + 10, table));
    return words(members);
  }

  std::string weights() const {
    return each_table([&](int seed, TableShape table) {
      return data.input("weights", {table.rows, table.width}, fmt::format("normal({},0,1)", seed));
    });
  }

  std::string grad() const {
    std::int64_t width = 0;
    for (const TableShape& table : tables.shapes) width += table.width;
    return data.input("grad", {samples, width}, "normal(5,0,1)");
  }

  WorkloadRow row(std::vector<std::string> case_words, const std::string& detail = "") const {
    case_words.push_back(fmt::format("indices=i64[{}]:{} offsets=i64[{}]:{}", bags() * length,
                                     zipf ? "zipf(2,1.15)" : "index(2)", bags() + 1,
                                     ragged ? "ragged(3,0.01,1)" : "even"));
    if (mean) case_words.emplace_back("mode=1");
    if (weighted) {
      case_words.push_back(
          Storage{data.dtype}.input("per_sample_weights", {bags() * length}, "uniform(4,0,1)"));
    }
    return {tables.name,
            words({detail, weighted ? "weighted" : "", mean ? "mean" : "sum",
                   fmt::format("{}x{}", samples, length), ragged ? "ragged" : "",
                   zipf ? "zipf" : "", data.detail()}),
            words(case_words)};
  }
};

WorkloadRow forward(const Batch& batch) {
  return batch.row({"table_batched_embedding_bag", batch.weights()});
}

WorkloadRow quantized(const Batch& batch, std::int64_t bits) {
  const std::string tables = batch.each_table([&](int seed, TableShape table) {
    const std::int64_t bytes = table.width * bits / 8 - quantized_code_bytes(0, bits);
    std::string text = fmt::format("weights=u8[{},{}]{}:bits({})", table.rows, bytes,
                                   batch.data.misaligned ? "+1" : "", seed);
    for (const PatternStep& step :
         bits == 8 ? with_short_mantissas(with_top_bytes({}, bytes, bits, 0x3c, 0xbf), bytes)
                   : with_top_bytes({}, bytes, bits, 0x30, 0xbf))
      text += fmt::format(":{}({})", step.name, fmt::join(step.arguments, ","));
    // A prime number of whole rows repeats.
    return table.rows > 4099 ? fmt::format("{}:tile({})", text, 4099 * bytes) : text;
  });
  return batch.row({"quantized_embedding_bag", tables, fmt::format("bits={}", bits)},
                   fmt::format("{}-bit", bits));
}

WorkloadRow update(const Batch& batch, Optimizer optimizer) {
  const std::string name(kOptimizerNames.at(static_cast<std::size_t>(optimizer)));
  const std::string state = batch.each_table([&](int seed, TableShape table) {
    if (optimizer == Optimizer::Sgd) return std::string();
    return Storage{}.input(
        "state", optimizer == Optimizer::Adagrad ? Dims{table.rows, table.width} : Dims{table.rows},
        fmt::format("uniform({},0.5,2)", 100 + seed));
  });
  return batch.row({"table_batched_embedding_bag_update", batch.weights(), state, batch.grad(),
                    "lr=0.01 optimizer=" + name},
                   name);
}

WorkloadRow backward(const Batch& batch) {
  std::vector<std::int64_t> rows, widths;
  for (const TableShape& table : batch.tables.shapes) {
    rows.push_back(table.rows);
    widths.push_back(table.width);
  }
  return batch.row({"table_batched_embedding_bag_backward", batch.grad(),
                    fmt::format("table_rows=[{}] table_widths=[{}]", fmt::join(rows, ","),
                                fmt::join(widths, ","))});
}

WorkloadRow weights_backward(const Batch& batch) {
  return batch.row(
      {"table_batched_embedding_bag_per_sample_weights_backward", batch.grad(), batch.weights()});
}

/// All three families have these, so that the times of a forward pass and an update can be added.
std::vector<Batch> shared_batches() {
  return {{criteo(100000, 64), 2048, 1},
          {.tables = criteo(100000, 64), .samples = 128, .length = 1, .zipf = true},
          {alike(8, 100000, 64), 1024, 20},
          {.tables = alike(8, 30000, 128), .samples = 512, .length = 100, .zipf = true},
          {.tables = alike(64, 10000, 16), .samples = 4096, .length = 2},
          {.tables = mixed(), .samples = 512, .length = 10, .zipf = true, .ragged = true}};
}

Batch small_batch(Storage data = {}) {
  return {.tables = alike(8, 2000, 64), .samples = 256, .length = 10, .data = data};
}

Batch tiny_batch() { return {alike(3, 10, 16), 4, 2}; }

/// Only for forward rows, because checking an update takes 24 bytes for each element.
std::vector<Batch> large_batches() {
  return {{one_tall(), 4096, 4},
          {alike(8, 60000, 256), 256, 40},
          {.tables = alike(16, 50000, 32), .samples = 1024, .length = 10, .mean = true},
          {.tables = alike(16, 50000, 32), .samples = 1024, .length = 10, .weighted = true}};
}

WorkloadGroup float_tables() {
  WorkloadGroup family{"tables",
                       {quick(forward(small_batch())), forward(small_batch(kMisaligned)),
                        forward(small_batch(kBF16)), forward(tiny_batch()),
                        quick(backward(small_batch())), quick(weights_backward(small_batch()))}};
  for (const auto& batches : {shared_batches(), large_batches()}) {
    for (const Batch& batch : batches) family.rows.push_back(forward(batch));
  }
  return family;
}

WorkloadGroup quantized_tables() {
  WorkloadGroup family{"tables, quantised",
                       {quick(quantized(small_batch(), 8)), quantized(small_batch(kMisaligned), 8),
                        quantized(small_batch(), 2), quantized(tiny_batch(), 4)}};
  for (const auto& batches : {shared_batches(), large_batches()}) {
    for (const Batch& batch : batches) {
      for (const int bits : {8, 4}) family.rows.push_back(quantized(batch, bits));
    }
  }
  return family;
}

WorkloadGroup updates() {
  using enum Optimizer;
  WorkloadGroup family{"tables, update",
                       {quick(update(small_batch(), Sgd)), update(small_batch(kMisaligned), Sgd),
                        update(small_batch(), Adagrad), update(small_batch(kBF16), RowwiseAdagrad),
                        update(tiny_batch(), Sgd)}};
  for (const Batch& batch : shared_batches()) {
    for (const Optimizer optimizer : {Sgd, RowwiseAdagrad})
      family.rows.push_back(update(batch, optimizer));
  }
  return family;
}

}  // namespace

std::vector<WorkloadGroup> workloads() {
  using enum GpuRank;
  const Batch trained{alike(8, 100000, 128), 4096, 20};
  return {with_rows(float_tables(), {for_gpu(First, forward({alike(8, 250000, 128), 4096, 32})),
                                     for_gpu(Last, forward({criteo(200000, 128), 16384, 1})),
                                     for_gpu(Last, backward(trained))}),
          with_rows(quantized_tables(),
                    {for_gpu(Second, quantized({alike(8, 500000, 128), 8192, 28}, 8))}),
          with_rows(updates(), {for_gpu(Second, update(trained, Optimizer::RowwiseAdagrad))})};
}

}  // namespace assay::ops::table_bags
