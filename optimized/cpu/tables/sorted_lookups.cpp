#include "tables/sorted_lookups.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <string>
#include <utility>

#include "indexed/jobs.hpp"

namespace assay::cpu {
namespace {

/// The cursors of one pass fit the L1 cache, and the lines that they point at the L2 cache.
constexpr int kMostDigitBits = 11;

/// One pass with its cursors in the L2 cache is still faster than two.
constexpr int kMostBitsInOnePass = 15;

/// Sorting an entry takes about as long as moving this many bytes.
constexpr std::int64_t kSortBytes = 128;

/// The bits of the numbers below `limit`.
int bits_below(std::int64_t limit) {
  return limit <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<std::uint64_t>(limit - 1)));
}

/// A stable radix sort by `bits` bits from bit `shift` on. Each pass counts the next one's digits.
class RadixSort {
 public:
  RadixSort(std::int64_t count, int shift, int bits)
      : count_(count),
        shift_(shift),
        passes_(passes_for(count, bits)),
        digit_bits_(passes_ == 0 ? 0 : static_cast<int>(divide_up(bits, passes_))),
        digits_(std::int64_t{1} << digit_bits_),
        cursors_(std::min(std::max(passes_, 1), 2) * digits_) {
    std::fill_n(cursors_.data(), digits_, 0);
  }

  int passes() const { return passes_; }

  /// Gives a function that must be called with the sorted bits of each key before `run`.
  auto counter() {
    return [counts = cursors_.data(), mask = digits_ - 1](std::int64_t bits) {
      ++counts[bits & mask];
    };
  }

  /// The keys move between the two arrays in each pass.
  void run(std::int64_t* from, std::int64_t* to) {
    const std::int64_t count = count_, mask = digits_ - 1;
    for (int pass = 0; pass < passes_; ++pass, std::swap(from, to)) {
      const int shift = shift_ + pass * digit_bits_, next_shift = shift + digit_bits_;
      std::int64_t* const cursors = cursors_.data() + pass % 2 * digits_;
      std::exclusive_scan(cursors, cursors + digits_, cursors, std::int64_t{0});
      if (pass + 1 == passes_) {
        for (std::int64_t i = 0; i < count; ++i) {
          const std::int64_t key = from[i];
          to[cursors[key >> shift & mask]++] = key;
        }
        return;
      }
      std::int64_t* const next_counts = cursors_.data() + (pass + 1) % 2 * digits_;
      std::fill_n(next_counts, digits_, 0);
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t key = from[i];
        ++next_counts[key >> next_shift & mask];
        to[cursors[key >> shift & mask]++] = key;
      }
    }
  }

 private:
  /// Few entries get short digits, or clearing the cursors would take longer than the sort.
  static int passes_for(std::int64_t count, int bits) {
    const int most = bits_below(count) + 1;
    if (bits > 0 && bits <= std::min(most, kMostBitsInOnePass)) return 1;
    return static_cast<int>(divide_up(bits, std::clamp(most, 4, kMostDigitBits)));
  }

  std::int64_t count_;
  int shift_, passes_, digit_bits_;
  std::int64_t digits_;
  ScratchArray<std::int64_t> cursors_;
};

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
  RadixSort sort(count, shift, row_bits);
  ScratchArray<std::int64_t> spare(count);
  std::int64_t* from = sort.passes() % 2 == 0 ? sorted.keys : spare.data();
  std::int64_t* to = sort.passes() % 2 == 0 ? spare.data() : sorted.keys;
  read_integers(list_of(bags_.indices), first, first + count, view.sizes[0], from);
  if (view.sizes[1] == 0) return;
  if (row_bits + shift > 63) {
    throw InvalidArgument("indices", " has too many entries for table " + std::to_string(table) +
                                         ": their count times its rows must be below 2^61");
  }

  const std::int64_t* const starts = starts_.of_table(table);
  const auto count_row = sort.counter();
  for (std::int64_t sample = 0, batch = starts_.batch(), i = 0; sample < batch; ++sample) {
    const std::int64_t end = starts[sample + 1] - first;
    if (sorted.weighted == nullptr) {
      for (; i < end; ++i) {
        const std::int64_t row = from[i];
        count_row(row);
        from[i] = row << shift | sample;
      }
      continue;
    }
    const List weights = list_of(*bags_.per_sample_weights);
    for (; i < end; ++i) {
      count_row(from[i]);
      from[i] = from[i] << shift | i;
      sorted.weighted[i] = {sample, load_real(weights.dtype, weights.at(first + i))};
    }
  }
  sort.run(from, to);
}

}  // namespace assay::cpu
