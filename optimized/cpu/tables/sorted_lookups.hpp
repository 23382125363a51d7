#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "tables/bag_starts.hpp"

namespace assay::cpu {

/// The sample whose gradient an entry passes to its row, and what that is multiplied by.
struct GradientTerm {
  std::int64_t sample;
  double factor;
};

/// The entries of each table, sorted by row. Those of one row keep their order.
class SortedLookups {
 public:
  /// One table's entries. Each is a key: its row, and in the low bits its sample, or its position
  /// if it has a weight.
  struct Keys {
    std::int64_t row(std::int64_t i) const { return keys[i] >> shift; }
    std::int64_t low_bits(std::int64_t i) const { return keys[i] & low_mask(); }
    std::int64_t low_mask() const { return (std::int64_t{1} << shift) - 1; }

    /// The first entry of [begin, end) that is not of an earlier row, or `end`.
    std::int64_t start_of_row(std::int64_t row, std::int64_t begin, std::int64_t end) const {
      return std::lower_bound(keys + begin, keys + end, row << shift) - keys;
    }

    /// The first entry that is of a later row than entry `i`, or `count`.
    std::int64_t start_of_next_row(std::int64_t i) const {
      return std::upper_bound(keys + i, keys + count, keys[i] | low_mask()) - keys;
    }

    GradientTerm term(std::int64_t i) const {
      const std::int64_t low = low_bits(i);
      if (weighted != nullptr) return weighted[low];
      if (mean_starts == nullptr) return {low, 1};
      return {low, 1 / static_cast<double>(mean_starts[low + 1] - mean_starts[low])};
    }

    bool has_factors() const { return weighted != nullptr || mean_starts != nullptr; }

    std::int64_t* keys;
    std::int64_t count;
    int shift;
    GradientTerm* weighted;           ///< Null without weights.
    const std::int64_t* mean_starts;  ///< Null in sum mode.
  };

  /// Checks every index and offset, and throws BadValue on a bad one. Threads share the tables.
  SortedLookups(const TableBags& bags, std::span<const OutputView> tables);

  const BagStarts& starts() const { return starts_; }
  Keys of_table(std::int64_t table);

 private:
  void sort_table(std::int64_t table, const OutputView& view);

  const TableBags& bags_;
  BagStarts starts_;
  ScratchArray<std::int64_t> keys_;
  ScratchArray<GradientTerm> weighted_;
};

}  // namespace assay::cpu
