#include <algorithm>
#include <array>
#include <atomic>

#include "base/off_stack.hpp"
#include "base/parallel.hpp"
#include "indexed/bad_value.hpp"
#include "indexed/compensated_sum.hpp"
#include "indexed/lists.hpp"
#include "indexed/pool.hpp"
#include "indexed/scratch_array.hpp"

namespace assay::cpu {
namespace {

/// A long bag has a row of partial results for each block. Taking no more columns at a time than a
/// block has entries keeps those within O(indices).
constexpr std::int64_t kPanelColumns = kBlockEntries;

/// One entry fewer than a block holds, which leaves room for the seed of a maximum.
constexpr std::int64_t kPartEntries = kBlockEntries - 1;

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
    const int threads = threads_for((end_ - begin_) * pooling_.table.row_cost());
    parallel_for(parts_, threads, [&](std::int64_t first, std::int64_t last) {
      const OffStack<BagBlock> block;
      for (std::int64_t part = first; part < last; ++part) {
        const std::int64_t begin = begin_ + part * kPartEntries;
        block->load(pooling_.bags, std::array{begin, std::min(begin + kPartEntries, end_)},
                    pooling_.table.dtype);
        size += block->entries();
        if (pooling_.table.columns > 0) visit(part, *block);
      }
    });
    return size;
  }

  OutputMatrix partials_in(void* scratch, DType dtype, std::int64_t columns) const {
    return {scratch, dtype, parts_, columns, columns, 1};
  }

  std::int64_t sum_panel(std::int64_t first, std::int64_t last) const {
    const Matrix table = pooling_.table.column_range(first, last);
    ScratchArray<double> scratch(parts_ * table.columns);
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
    ScratchArray<double> value_scratch(count);
    ScratchArray<std::int64_t> row_scratch(count);
    const OutputMatrix values = partials_in(value_scratch.data(), table.dtype, table.columns);
    const OutputMatrix rows = partials_in(row_scratch.data(), DType::I64, table.columns);
    // A NaN is the maximum only if it is the bag's first entry, so that entry is put in front of
    // every part.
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

}  // namespace

void pool_long_bag(const Pooling& pooling, std::int64_t bag) { LongBag(pooling, bag).run(); }

}  // namespace assay::cpu
