#pragma once

#include "assay/ops/embedding_bag.hpp"
#include "indexed/operands.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// `Bags` as kernels see them. Even with bad offsets, it never returns a position outside the
/// indices.
struct BagList {
  static constexpr std::int64_t kNoBag = -1;

  BagList(Queue& queue, const Bags& bags, std::int64_t rows)
      : lookups{input_sequence(queue, bags.indices), rows, queue.errors()},
        offsets(bags.offsets ? input_sequence(queue, *bags.offsets) : Sequence()),
        offset_count(bags.offsets ? bags.offsets->sizes[0] : 0),
        count(bags.count()),
        positions(bags.indices.numel()),
        padding_idx(bags.padding_idx) {}

  /// The positions of `bag`, after checking its offsets. Bag `count` has those that are in no bag.
  ASSAY_DEVICE Range range(std::int64_t bag) const {
    const Range range{start(bag), bag < count ? start(bag + 1) : positions};
    if (bag == 0 && range.begin != 0) return report_error(Problem::FirstOffset, 0, range.begin, 0);
    if (range.begin > positions)
      return report_error(Problem::OffsetPastEnd, bag, range.begin, positions);
    if (range.end > positions)
      return report_error(Problem::OffsetPastEnd, bag + 1, range.end, positions);
    if (range.end < range.begin)
      return report_error(Problem::FallingOffset, bag + 1, range.end, range.begin);
    // An earlier bag reports the fall to a negative offset.
    return range.begin < 0 ? Range{0, 0} : range;
  }

  ASSAY_DEVICE std::int64_t bag_of(std::int64_t position) const {
    if (length() > 0) return position / length();
    std::int64_t low = 0;
    std::int64_t high = offset_count;
    while (high - low > 1) {
      const std::int64_t middle = low + (high - low) / 2;
      (offsets.integer(middle) <= position ? low : high) = middle;
    }
    return low < count ? low : kNoBag;
  }

  /// Lookups::kNoRow for padding too.
  ASSAY_DEVICE std::int64_t row(std::int64_t position, bool wanted) const {
    const std::int64_t number = lookups.row(position, wanted);
    return number == padding_idx ? Lookups::kNoRow : number;
  }

  /// No bag is longer.
  constexpr std::int64_t longest() const { return length() > 0 ? length() : positions; }

  /// Calls `visit` with each position that is in no bag. The first block takes them all.
  template <class Visit>
  ASSAY_DEVICE void for_each_left_over(Visit visit) const {
    if (blockIdx.x != 0) return;
    const Range rest = range(count);
    ASSAY_NO_UNROLL
    for (std::int64_t position = rest.begin + thread_number(); position < rest.end;
         position += kBlock)
      visit(position);
  }

  Lookups lookups;
  Sequence offsets;
  std::int64_t offset_count;
  std::int64_t count;
  std::int64_t positions;
  std::int64_t padding_idx;

 private:
  /// The length of every bag if the indices are a matrix, and otherwise 0.
  constexpr std::int64_t length() const { return lookups.indices.columns; }

  ASSAY_DEVICE std::int64_t start(std::int64_t bag) const {
    const std::int64_t offset = offsets.integer(bag, bag < offset_count);
    if (length() > 0) return bag * length();
    return bag < offset_count || bag == 0 ? offset : positions;
  }

  ASSAY_DEVICE Range report_error(Problem problem, std::int64_t position, std::int64_t value,
                                  std::int64_t limit) const {
    raise(lookups.errors, problem, {0, 0, position, 0, value, limit});
    return {0, 0};
  }
};

}  // namespace assay::cuda::ASSAY_BACKEND
