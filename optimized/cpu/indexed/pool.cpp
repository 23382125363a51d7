#include "indexed/pool.hpp"

#include <algorithm>
#include <array>

#include "base/off_stack.hpp"
#include "indexed/jobs.hpp"
#include "indexed/lists.hpp"

namespace assay::cpu {
namespace {

/// Half of the L1 cache.
constexpr std::int64_t kStagedOutputBytes = 16 << 10;

/// sum_bags can stream only rows that are whole cache lines. Other contiguous rows are summed into
/// a buffer, which is then streamed.
void sum_block(const Pooling& pooling, const BagRows& bags, const OutputMatrix& out) {
  const std::int64_t batch = kStagedOutputBytes / out.row_bytes();
  if (!pooling.sum.streaming || is_whole_lines(out) || !list_of(out).is_dense() || batch == 0) {
    return sum_bags(pooling.table, bags, out, pooling.sum);
  }
  SumOptions cached = pooling.sum;
  cached.streaming = cached.prefetch_output = false;
  std::array<Line, kStagedOutputBytes / kLineBytes> buffer;
  for (std::int64_t first = 0; first < out.rows; first += batch) {
    const std::int64_t count = std::min(batch, out.rows - first);
    // The cache line at the end is shared with the next batch, so it is not streamed.
    __builtin_prefetch(out.at(first + count - 1, out.columns - 1));
    sum_bags(pooling.table,
             {bags.starts.subspan(first, count + 1), bags.rows, bags.scales, bags.entry_bags,
              bags.first_bag + first},
             {buffer.data(), out.dtype, count, out.columns, out.columns, 1}, cached);
    stream_copy(buffer.data(), out.at(first), count * out.row_bytes());
  }
}

/// Whether the sum kernel can work on the caller's own arrays, with nothing staged in a block.
bool can_sum_in_place(const Pooling& pooling) {
  const auto is_array_of = [](DType dtype, const auto& list) {
    return list.dtype == dtype && list.is_dense();
  };
  const BagList& bags = pooling.bags;
  return !pooling.winners && pooling.table.columns > 0 && bags.padding_idx < 0 &&
         is_array_of(DType::I64, bags.indices) && pooling.offset2bag &&
         is_array_of(DType::I64, *pooling.offset2bag) &&
         (!bags.scales || is_array_of(wide_dtype(pooling.table.dtype), *bags.scales));
}

// These two take as many as they can of the bags from `first` on, which start at `positions`, and
// return how many that was.

std::int64_t sum_in_place(const Pooling& pooling, std::int64_t first,
                          std::span<const std::int64_t> positions) {
  const BagList& bags = pooling.bags;
  auto end = std::ranges::upper_bound(positions, bags.entries - kLookahead);
  if (positions.back() - positions.front() > kBlockEntries) {
    const auto too_long =
        std::adjacent_find(positions.begin(), end,
                           [](std::int64_t a, std::int64_t b) { return b - a > kBlockEntries; });
    if (too_long != end) end = too_long + 1;
  }
  const std::int64_t count = std::max<std::int64_t>(end - positions.begin() - 1, 0);
  if (count == 0) return 0;
  positions = positions.first(count + 1);
  sum_block(pooling,
            {positions, static_cast<const std::int64_t*>(bags.indices.data),
             bags.scales ? bags.scales->data : nullptr,
             static_cast<std::int64_t*>(pooling.offset2bag->data), first},
            pooling.out.row_range(first, first + count));
  if (pooling.bag_size) write_run_lengths(*pooling.bag_size, positions, first);
  return count;
}

std::int64_t pool_block(const Pooling& pooling, std::int64_t first,
                        std::span<const std::int64_t> positions) {
  const std::int64_t count =
      std::ranges::upper_bound(positions, positions[0] + kBlockEntries) - positions.begin() - 1;
  if (count == 0) return 0;
  positions = positions.first(count + 1);
  const OffStack<BagBlock> block;
  block->load(pooling.bags, positions, pooling.table.dtype);
  const OutputMatrix out = pooling.out.row_range(first, first + count);
  if (out.columns > 0 && pooling.winners) {
    max_bags(pooling.table, *block, out, pooling.winners->row_range(first, first + count));
  } else if (out.columns > 0) {
    sum_block(pooling, block->view(), out);
  }
  if (pooling.offset2bag) write_run_numbers(*pooling.offset2bag, positions, first);
  if (pooling.bag_size) write_run_lengths(*pooling.bag_size, block->bounds(), first);
  return count;
}

void pool_range(const Pooling& pooling, std::int64_t begin, std::int64_t end) {
  const bool in_place = can_sum_in_place(pooling);
  std::array<std::int64_t, kBlockBags + 1> starts;
  for (std::int64_t first = begin; first < end; first += kBlockBags) {
    const std::int64_t last = std::min(first + kBlockBags, end);
    pooling.bags.read_starts(first, last, starts.data());
    for (std::int64_t bag = first; bag < last;) {
      const std::span positions = std::span(starts).subspan(bag - first, last - bag + 1);
      std::int64_t taken = in_place ? sum_in_place(pooling, bag, positions) : 0;
      if (taken == 0) taken = pool_block(pooling, bag, positions);
      if (taken == 0) pool_long_bag(pooling, bag);
      bag += std::max<std::int64_t>(taken, 1);
    }
  }
}

}  // namespace

void pool(const Pooling& pooling) {
  const BagList& bags = pooling.bags;
  const std::int64_t row_bytes = pooling.table.row_cost();
  share_jobs(
      bags.count, [&](std::int64_t bag) { return (bags.start(bag) + bag) * row_bytes; },
      [&](std::int64_t begin, std::int64_t end) { pool_range(pooling, begin, end); },
      (kBlockEntries + 1) * row_bytes);
}

}  // namespace assay::cpu
