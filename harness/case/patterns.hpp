#pragma once

#include <cstdint>
#include <vector>

#include "harness/case/case.hpp"

// Turns Values into elements. Stored cases depend on every bit of this, so a pattern never changes:
// a new behaviour gets a new name.
namespace assay {

/// What the patterns for indices and offsets need to know about `count` consecutive elements.
struct IndexRange {
  std::int64_t count = 0;
  std::int64_t limit = 0;  ///< The table's rows for indices; the number of indices for offsets.
  bool are_offsets = false;
  bool closed = false;  ///< The last offset ends the last bag.
};

/// Throws UsageError unless `step` is a known pattern with valid arguments.
void check_step(const PatternStep& step);

/// Whether the step's first argument is a seed.
bool has_seed(const PatternStep& step);

/// Whether the step is one of those for indices and offsets.
bool needs_index_ranges(const PatternStep& step);

/// How many of `numel` elements come before those that a `tail` step keeps.
std::int64_t leading_zeros(const Values& values, std::int64_t numel);

/// Writes `values` to `view`, all but their `forward` stage.
void fill(const Values& values, const std::vector<IndexRange>& ranges, const OutputView& view);

}  // namespace assay
