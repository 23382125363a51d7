#include "tables/sorted_lookups.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <string>
#include <utility>

#include "base/off_stack.hpp"
#include "indexed/jobs.hpp"

namespace assay::cpu {
namespace {

/// The cursors of one pass fit the L1 cache, and the lines that they point at the L2 cache.
constexpr int kMostDigitBits = 11;

/// Sorting an entry takes about as long as moving this many bytes.
constexpr std::int64_t kSortBytes = 128;

/// The bits of the numbers below `limit`.
int bits_below(std::int64_t limit) {
  return limit <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<std::uint64_t>(limit - 1)));
}

/// One stable pass of a radix sort.
void sort_by_digit(const std::int64_t* from, std::int64_t count, int shift, int bits,
                   std::int64_t* to) {
  const OffStack<std::array<std::int64_t, 1 << kMostDigitBits>> storage;
  std::int64_t* const cursors = storage->data();
  const std::int64_t mask = (std::int64_t{1} << bits) - 1;
  std::fill_n(cursors, mask + 1, 0);
  for (std::int64_t i = 0; i < count; ++i) ++cursors[from[i] >> shift & mask];
  std::exclusive_scan(cursors, cursors + mask + 1, cursors, std::int64_t{0});
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t key = from[i];
    to[cursors[key >> shift & mask]++] = key;
  }
}

}  // namespace

SortedLookups::SortedLookups(const TableBags& bags, std::span<const OutputView> tables)
    : bags_(bags),
      starts_(bags, std::ssize(tables)),
      keys_(bags.indices.sizes[0]),
      weighted_(bags.per_sample_weights ? bags.indices.sizes[0] : 0) {
  share_jobs(
      std::ssize(tables), [&](std::int64_t t) { return starts_.first_entry(t) * kSortBytes; },
      [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t t = begin; t < end; ++t) sort_table(t, tables[t]);
      },
      std::numeric_limits<std::int64_t>::max());
}

SortedLookups::Keys SortedLookups::of_table(std::int64_t table) {
  const std::int64_t first = starts_.first_entry(table), count = starts_.entries(table);
  const bool is_weighted = bags_.per_sample_weights.has_value();
  return {keys_.data() + first, count, bits_below(is_weighted ? count : starts_.batch()),
          is_weighted ? weighted_.data() + first : nullptr,
          bags_.mode == BagMode::Mean ? starts_.of_table(table) : nullptr};
}

void SortedLookups::sort_table(std::int64_t table, const OutputView& view) {
  const Keys sorted = of_table(table);
  const std::int64_t count = sorted.count, first = starts_.first_entry(table);
  if (count == 0) return;
  const int shift = sorted.shift, row_bits = bits_below(view.sizes[0]);
  // Few entries get short digits, or clearing the cursors would take longer than the sort.
  const std::int64_t passes =
      divide_up(row_bits, std::clamp(bits_below(count) + 1, 4, kMostDigitBits));

  ScratchArray<std::int64_t> spare(count);
  std::int64_t* from = passes % 2 == 0 ? sorted.keys : spare.data();
  std::int64_t* to = passes % 2 == 0 ? spare.data() : sorted.keys;
  read_integers(list_of(bags_.indices), first, first + count, view.sizes[0], from);
  if (view.sizes[1] == 0) return;
  if (row_bits + shift > 63) {
    throw InvalidArgument("indices", " has too many entries for table " + std::to_string(table) +
                                         ": their count times its rows must be below 2^61");
  }

  const std::int64_t* const starts = starts_.of_table(table);
  for (std::int64_t sample = 0, batch = starts_.batch(), i = 0; sample < batch; ++sample) {
    const std::int64_t end = starts[sample + 1] - first;
    if (sorted.weighted == nullptr) {
      for (; i < end; ++i) from[i] = from[i] << shift | sample;
      continue;
    }
    const List weights = list_of(*bags_.per_sample_weights);
    for (; i < end; ++i) {
      from[i] = from[i] << shift | i;
      sorted.weighted[i] = {sample, load_real(weights.dtype, weights.at(first + i))};
    }
  }
  for (std::int64_t pass = 0; pass < passes; ++pass, std::swap(from, to)) {
    const auto low = static_cast<int>(row_bits * pass / passes);
    const auto high = static_cast<int>(row_bits * (pass + 1) / passes);
    sort_by_digit(from, count, shift + low, high - low, to);
  }
}

}  // namespace assay::cpu
