#include <algorithm>
#include <utility>
#include <vector>

#include "assay/ops/table_bags.hpp"
#include "base/off_stack.hpp"
#include "indexed/jobs.hpp"
#include "tables/bag_starts.hpp"
#include "tables/row_block.hpp"

namespace assay::cpu {
namespace {

struct Table {
  Matrix rows;
  RowFormat format;
  OutputMatrix out;
};

/// Some samples of one table: as many as fit a block, or one whose bag does not.
struct Segment {
  std::int64_t table, first_sample, samples;
  std::int64_t bytes_before;
};

class TablePooling {
 public:
  /// `bits` is 0 for tables of floats.
  TablePooling(std::span<const TensorView> weights, int bits, const TableBags& bags,
               const OutputView& output)
      : bags_(bags), starts_(bags, std::ssize(weights)), tables_(std::ssize(weights)) {
    std::int64_t column = 0, bytes = 0;
    for (std::size_t t = 0; t < weights.size(); ++t) {
      const Matrix rows = matrix_of(weights[t]);
      RowFormat format = format_of(rows);
      format.bits = bits;
      if (bits != 0) format.columns = quantized_width(rows.columns, bits);
      tables_[t] = {rows, format, matrix_of(output).column_range(column, column + format.columns)};
      column += format.columns;
      bytes += std::min(rows.rows * rows.row_bytes(), kCachedBytes + 1);
    }
    // The tables push each other out of the cache, and the output too.
    const bool are_cached = bytes <= kCachedBytes;
    for (Table& table : tables_.span()) table.format.is_cached = are_cached;
    cut_into_segments();
    streaming_ =
        are_cached ? is_worth_streaming(output) : outgrows_cache(segments_.back().bytes_before);
  }

  void run() {
    share_jobs(
        std::ssize(segments_) - 1, [&](std::int64_t i) { return segments_[i].bytes_before; },
        [&](std::int64_t begin, std::int64_t end) { pool_segments(begin, end); });
  }

 private:
  /// The last segment only holds the total of the bytes.
  void cut_into_segments() {
    const std::int64_t batch = starts_.batch(), tables = std::ssize(tables_.span());
    segments_.reserve(tables * divide_up(batch, kBlockBags) +
                      2 * starts_.first_entry(tables) / kBlockEntries + 1);
    std::int64_t bytes = 0;
    for (std::int64_t t = 0; t < tables; ++t) {
      const std::int64_t* const starts = starts_.of_table(t);
      for (std::int64_t sample = 0; sample < batch;) {
        const std::int64_t* last = starts + std::min(sample + kBlockBags, batch);
        if (const std::int64_t limit = starts[sample] + kBlockEntries; *last > limit)
          last = std::max(std::upper_bound(starts + sample, last, limit) - 1, starts + sample + 1);
        const std::int64_t samples = last - starts - sample;
        segments_.push_back({t, sample, samples, bytes});
        bytes += (*last - starts[sample]) * tables_[t].rows.row_cost() +
                 samples * tables_[t].out.row_cost();
        sample += samples;
      }
    }
    segments_.push_back({.bytes_before = bytes});
  }

  void list_rows(const Matrix& table, std::int64_t begin, std::int64_t end, RowBlock& block) const {
    block.has_factors = bags_.per_sample_weights.has_value();
    if (begin == end) return;
    list_addresses(table, list_of(bags_.indices), begin, end, block.rows.data());
    if (!block.has_factors) return;
    const List factors = list_of(*bags_.per_sample_weights);
    if (factors.dtype == DType::F64) {
      read_reals(factors, begin, end, block.f64_factors.data());
    } else {
      read_reals(factors, begin, end, block.f32_factors.data());
    }
  }

  /// A bag that is too long leaves the block without bags.
  void load(const Segment& segment, RowBlock& block) {
    block.starts = starts_.of_table(segment.table) + segment.first_sample;
    block.bags = segment.samples;
    if (block.entries() > kBlockEntries) block.bags = 0;
    list_rows(tables_[segment.table].rows, block.starts[0], block.starts[block.bags], block);
  }

  void pool_segments(std::int64_t begin, std::int64_t end) {
    if (begin == end) return;
    const bool mean = bags_.mode == BagMode::Mean;
    const OffStack<std::array<RowBlock, 2>> blocks;
    RowBlock* block = &blocks->front();
    RowBlock* next = &blocks->back();
    load(segments_[begin], *block);
    for (std::int64_t i = begin; i < end; ++i, std::swap(block, next)) {
      const bool has_next = i + 1 < end;
      if (has_next) load(segments_[i + 1], *next);
      const Segment& segment = segments_[i];
      const Table& table = tables_[segment.table];
      const OutputMatrix out =
          table.out.row_range(segment.first_sample, segment.first_sample + segment.samples);
      if (block->bags == 0) {
        const std::int64_t first = block->starts[0];
        const auto list = [&](std::int64_t from, std::int64_t to, RowBlock& part) {
          list_rows(table.rows, first + from, first + to, part);
        };
        pool_many_rows(table.format, block->starts[1] - first, list, out, mean);
      } else if (out.columns > 0) {
        block->look_ahead(has_next ? next : nullptr);
        // Single lines that lie far apart are slower to stream than to store.
        pool_rows(table.format, *block, out,
                  {.mean = mean,
                   .streaming = streaming_ && out.row_bytes() > kLineBytes,
                   .prefetch_output = true});
      }
    }
  }

  const TableBags& bags_;
  BagStarts starts_;
  ScratchArray<Table> tables_;
  bool streaming_;
  std::vector<Segment> segments_;
};

void pool_float_tables(const TableBatchedEmbeddingBag& op) {
  TablePooling(op.weights, 0, op.bags, op.output).run();
}

void pool_quantized_tables(const QuantizedEmbeddingBag& op) {
  TablePooling(op.weights, static_cast<int>(op.bits), op.bags, op.output).run();
}

}  // namespace

void run(const TableBatchedEmbeddingBag& op) { run_checked(op, pool_float_tables); }
void run(const QuantizedEmbeddingBag& op) { run_checked(op, pool_quantized_tables); }

}  // namespace assay::cpu
