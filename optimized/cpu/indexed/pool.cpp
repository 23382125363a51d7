#include "indexed/pool.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "indexed/bad_value.hpp"
#include "indexed/compensated_sum.hpp"
#include "indexed/jobs.hpp"
#include "indexed/lists.hpp"

namespace assay::cpu {
namespace {

/// A long bag has a row of partial results for each block. Taking no more columns at a time than a
/// block has entries keeps those within O(indices).
constexpr std::int64_t kPanelColumns = kBlockEntries;

/// One entry fewer than a block holds, which leaves room for the seed of a maximum.
constexpr std::int64_t kPartEntries = kBlockEntries - 1;

/// Half of the L1 cache.
constexpr std::int64_t kStagedOutputBytes = 16 << 10;

/// Even a narrow row costs a cache line.
std::int64_t bytes_per_row(const Pooling& pooling) {
  return std::max(pooling.table.row_bytes(), kLineBytes);
}

/// A bag that does not fit in a block. Its parts are pooled on all threads and merged in order.
class LongBag {
 public:
  LongBag(const Pooling& pooling, std::int64_t bag)
      : pooling_(pooling),
        bag_(bag),
        begin_(pooling.bags.start(bag)),
        end_(pooling.bags.start(bag + 1)),
        parts_(divide_up(end_ - begin_, kPartEntries)) {}

  void run() const {
    const std::int64_t columns = pooling_.table.columns;
    std::int64_t size = 0;
    // Without columns, one empty panel still checks and counts the entries.
    for (std::int64_t first = 0; first == 0 || first < columns; first += kPanelColumns) {
      const std::int64_t last = std::min(first + kPanelColumns, columns);
      size = pooling_.winners ? max_panel(first, last) : sum_panel(first, last);
    }
    if (pooling_.offset2bag) fill_integers(*pooling_.offset2bag, begin_, end_, bag_);
    if (pooling_.bag_size)
      store_integer(pooling_.bag_size->dtype, pooling_.bag_size->at(bag_), size);
  }

 private:
  /// Calls `visit(part, block)` if there are columns. Returns the number of entries.
  template <class Visit>
  std::int64_t for_each_part(const Visit& visit) const {
    std::atomic<std::int64_t> size = 0;
    const int threads = threads_for((end_ - begin_) * bytes_per_row(pooling_));
    parallel_for(parts_, threads, [&](std::int64_t first, std::int64_t last) {
      BagBlock block;
      for (std::int64_t part = first; part < last; ++part) {
        const std::int64_t begin = begin_ + part * kPartEntries;
        block.load(pooling_.bags, std::array{begin, std::min(begin + kPartEntries, end_)},
                   pooling_.table.dtype);
        size += block.entries();
        if (pooling_.table.columns > 0) visit(part, block);
      }
    });
    return size;
  }

  OutputMatrix partials_in(void* scratch, DType dtype, std::int64_t columns) const {
    return {scratch, dtype, parts_, columns, columns, 1};
  }

  std::int64_t sum_panel(std::int64_t first, std::int64_t last) const {
    const Matrix table = pooling_.table.column_range(first, last);
    Scratch<double> scratch(parts_ * table.columns);
    const DType wide = wide_dtype(table.dtype);
    const OutputMatrix partials = partials_in(scratch.data(), wide, table.columns);
    const std::int64_t size = for_each_part([&](std::int64_t part, BagBlock& block) {
      sum_bags(table, block.view(), partials.row_range(part, part + 1), {});
    });
    const double divisor = pooling_.sum.mean && size > 0 ? static_cast<double>(size) : 1;
    for (std::int64_t c = 0; c < table.columns; ++c) {
      CompensatedSum sum;
      for (std::int64_t part = 0; part < parts_; ++part) {
        sum.add(load_real(wide, partials.at(part, c)));
      }
      store_real(table.dtype, pooling_.out.at(bag_, first + c), sum.value() / divisor);
    }
    return size;
  }

  /// The first row that is not padding, or -1.
  std::int64_t first_row() const {
    const BagList& bags = pooling_.bags;
    for (std::int64_t i = begin_; i < end_; ++i) {
      const std::int64_t row = checked_row(bags.indices.integer(i), bags.table_rows);
      if (row != bags.padding_idx) return row;
    }
    return -1;
  }

  std::int64_t max_panel(std::int64_t first, std::int64_t last) const {
    const Matrix table = pooling_.table.column_range(first, last);
    const std::int64_t count = parts_ * table.columns;
    Scratch<double> value_scratch(count);
    Scratch<std::int64_t> row_scratch(count);
    const OutputMatrix values = partials_in(value_scratch.data(), table.dtype, table.columns);
    const OutputMatrix rows = partials_in(row_scratch.data(), DType::I64, table.columns);
    // A NaN wins only at the head of the whole bag, so that head is put in front of every part.
    const std::int64_t seed = first_row();
    const std::int64_t size = for_each_part([&](std::int64_t part, BagBlock& block) {
      if (seed >= 0) block.prepend(seed);
      max_bags(table, block, values.row_range(part, part + 1), rows.row_range(part, part + 1));
    });
    const auto value = [&](std::int64_t part, std::int64_t c) {
      return load_real(table.dtype, values.at(part, c));
    };
    for (std::int64_t c = 0; c < table.columns; ++c) {
      std::int64_t best = 0;
      for (std::int64_t part = 1; part < parts_; ++part) {
        if (value(part, c) > value(best, c)) best = part;
      }
      store_real(table.dtype, pooling_.out.at(bag_, first + c), value(best, c));
      store_integer(pooling_.winners->dtype, pooling_.winners->at(bag_, first + c),
                    row_scratch[best * table.columns + c]);
    }
    return size;
  }

  const Pooling& pooling_;
  std::int64_t bag_, begin_, end_, parts_;
};

/// The caller's own arrays, if the sum kernel can take them as they are.
std::optional<BagRows> borrow_rows(const Pooling& pooling, std::int64_t first,
                                   std::span<const std::int64_t> positions) {
  const auto is_array_of = [](DType dtype, const auto& list) {
    return list.dtype == dtype && list.is_dense();
  };
  const BagList& bags = pooling.bags;
  if (pooling.winners || pooling.table.columns == 0 || bags.padding_idx >= 0 ||
      positions.back() + kLookahead > bags.entries || !is_array_of(DType::I64, bags.indices) ||
      !pooling.offset2bag || !is_array_of(DType::I64, *pooling.offset2bag) ||
      (bags.scales && !is_array_of(wide_dtype(pooling.table.dtype), *bags.scales))) {
    return std::nullopt;
  }
  return BagRows{positions, static_cast<const std::int64_t*>(bags.indices.data),
                 bags.scales ? bags.scales->data : nullptr,
                 static_cast<std::int64_t*>(pooling.offset2bag->data), first};
}

/// Rows that are not whole cache lines cannot be streamed one by one, but a run of them can.
void sum_block(const Pooling& pooling, const BagRows& bags, const OutputMatrix& out) {
  const std::int64_t batch = kStagedOutputBytes / out.row_bytes();
  if (!pooling.sum.streaming || is_whole_lines(out) || !list_of(out).is_dense() || batch == 0) {
    return sum_bags(pooling.table, bags, out, pooling.sum);
  }
  SumOptions cached = pooling.sum;
  cached.streaming = false;
  std::array<Line, kStagedOutputBytes / kLineBytes> buffer;
  for (std::int64_t first = 0; first < out.rows; first += batch) {
    const std::int64_t count = std::min(batch, out.rows - first);
    sum_bags(pooling.table,
             {bags.starts.subspan(first, count + 1), bags.rows, bags.scales, bags.owners,
              bags.first_bag + first},
             {buffer.data(), out.dtype, count, out.columns, out.columns, 1}, cached);
    concatenate(std::array{Piece{buffer.data(), count * out.row_bytes()}}, out.at(first), 0, true);
  }
}

void pool_block(const Pooling& pooling, std::int64_t first,
                std::span<const std::int64_t> positions) {
  const std::int64_t last = first + std::ssize(positions) - 1;
  const OutputMatrix out = pooling.out.row_range(first, last);
  if (const std::optional<BagRows> rows = borrow_rows(pooling, first, positions)) {
    sum_block(pooling, *rows, out);
    if (pooling.bag_size) write_run_lengths(*pooling.bag_size, positions, first);
    return;
  }
  BagBlock block;
  block.load(pooling.bags, positions, pooling.table.dtype);
  if (out.columns > 0 && pooling.winners) {
    max_bags(pooling.table, block, out, pooling.winners->row_range(first, last));
  } else if (out.columns > 0) {
    sum_block(pooling, block.view(), out);
  }
  if (pooling.offset2bag) write_run_numbers(*pooling.offset2bag, positions, first);
  if (pooling.bag_size) write_run_lengths(*pooling.bag_size, block.bounds(), first);
}

void pool_range(const Pooling& pooling, std::int64_t begin, std::int64_t end) {
  std::array<std::int64_t, kBlockBags + 1> starts;
  for (std::int64_t first = begin; first < end; first += kBlockBags) {
    const std::int64_t bags = std::min(end - first, kBlockBags);
    pooling.bags.read_starts(first, first + bags, starts.data());
    for (std::int64_t done = 0; done < bags;) {
      const std::span rest = std::span(starts).subspan(done, bags - done + 1);
      const std::int64_t fitting =
          std::ranges::upper_bound(rest, rest[0] + kBlockEntries) - rest.begin() - 1;
      if (fitting == 0) {
        LongBag(pooling, first + done).run();
      } else {
        pool_block(pooling, first + done, rest.first(fitting + 1));
      }
      done += std::max<std::int64_t>(fitting, 1);
    }
  }
}

}  // namespace

void pool(const Pooling& pooling) {
  const BagList& bags = pooling.bags;
  const std::int64_t row_bytes = bytes_per_row(pooling);
  share_jobs(
      bags.count, [&](std::int64_t bag) { return (bags.start(bag) + bag) * row_bytes; },
      [&](std::int64_t begin, std::int64_t end) { pool_range(pooling, begin, end); },
      (kBlockEntries + 1) * row_bytes);
}

}  // namespace assay::cpu
