#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "assay/ops/embedding_bag.hpp"
#include "indexed/operands.hpp"

namespace assay::cpu {

/// Bags whose offsets are known to be good. Their indices are checked as they are read.
struct BagList {
  List indices;
  std::int64_t table_rows = 0;
  std::int64_t count = 0;
  std::int64_t entries = 0;  ///< The position at which the last bag ends.
  /// Without offsets, all bags have one length.
  std::optional<List> offsets;
  std::optional<List> scales;
  std::int64_t padding_idx = -1;

  std::int64_t start(std::int64_t bag) const {
    if (bag == count) return entries;
    return offsets ? offsets->integer(bag) : bag * (entries / count);
  }

  /// The bag that holds `position`.
  std::int64_t bag_at(std::int64_t position) const;

  /// Writes `start(bag)` for each bag from `first` to `last`, both included.
  void read_starts(std::int64_t first, std::int64_t last, std::int64_t* to) const;
};

/// Throws BadValue on a bad offset.
BagList list_bags(const Bags& bags, std::int64_t table_rows,
                  const std::optional<TensorView>& per_sample_weights = {});

/// A block's row numbers and scales take a third of the L1 cache at most.
inline constexpr std::int64_t kBlockEntries = 1024;
inline constexpr std::int64_t kBlockBags = 512;

/// The most rows by which kernels prefetch ahead. Narrow rows with repeats need this many to keep
/// memory busy.
inline constexpr std::int64_t kLookahead = 128;

/// At most kBlockBags bags of at most kBlockEntries each, in plain arrays that `starts` indexes.
struct BagRows {
  std::span<const std::int64_t> starts;
  const std::int64_t* rows;  ///< Unchecked. Readable for kLookahead entries past the last bag.
  const void* scales;        ///< Of the table's wide dtype, or null.
  std::int64_t* entry_bags;  ///< Receives the number of each entry's bag.
  std::int64_t first_bag;
};

/// Consecutive bags as the kernels take them: checked 64-bit row numbers, no padding, wide scales.
struct BagBlock {
  std::int64_t bags;
  /// Where each bag starts in `rows`, and where the last one ends.
  std::array<std::int64_t, kBlockBags + 1> starts;
  /// Ends in the list's next kLookahead rows, for prefetching. Zeros stand in past the list's end.
  std::array<std::int64_t, kBlockEntries + kLookahead> rows;
  /// Receives each entry's bag number when the caller has no offset2bag array for it.
  std::array<std::int64_t, kBlockEntries> entry_bags;
  bool has_scales;
  union {
    std::array<float, kBlockEntries> f32_scales;
    std::array<double, kBlockEntries> f64_scales;
  };

  /// Takes the bags that start and end at `positions`, for a table of `dtype`.
  void load(const BagList& list, std::span<const std::int64_t> positions, DType dtype);

  /// Puts `row` at the head of the only bag, which has no scales and room for one more.
  void prepend(std::int64_t row);

  BagRows view() {
    return {bounds(), rows.data(), has_scales ? &f64_scales : nullptr, entry_bags.data(), 0};
  }
  std::span<const std::int64_t> bounds() const { return std::span(starts).first(bags + 1); }
  std::int64_t entries() const { return starts[bags]; }
};

}  // namespace assay::cpu
