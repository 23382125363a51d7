#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "harness/verdict/expectation.hpp"
#include "reports/model/finding.hpp"

namespace assay::fuzz {

enum class Status : std::uint8_t {
  Passed,
  Failed,
  Declined,
  Skipped,    ///< Not for this kernel, and not counted.
  Malformed,  ///< The case is invalid and does not say so, or the reverse.
};

/// Entries of the known-failure list, by position. Fixed in size, to fit in shared memory.
struct KnownEntries {
  std::array<std::uint32_t, 23> entries{};
  std::uint32_t count = 0;

  const std::uint32_t* begin() const { return entries.data(); }
  const std::uint32_t* end() const { return entries.data() + count; }

  /// Whether it can be about a list of this length.
  bool is_sound(std::size_t known) const {
    return count <= entries.size() &&
           std::all_of(begin(), end(), [&](std::uint32_t entry) { return entry < known; });
  }
};

/// The part of an outcome that is kept for every case.
struct Summary {
  Status status = Status::Passed;
  std::int64_t elements = 0;
  std::int64_t unproven_elements = 0;
  std::int64_t sampled_elements = 0;
  bool has_warning = false;    ///< It disagreed on special values.
  bool has_row_alone = false;  ///< --batch-invariant has compared a part of its batch.
  double worst_error_share = 0;
  KnownEntries covering;  ///< The entries whose conditions the case meets.
  int known = -1;         ///< The entry that accepts the failure, or -1.
};

/// What one kernel did with one case.
struct Outcome {
  Summary summary;
  Finding finding;  ///< If it failed. Otherwise its message may give the reason for the status.
  /// It passed first, and failed when the same buffers were filled with other values.
  bool after_refill = false;
  /// It ran into the limit of time or memory, which makes it slow to repeat.
  bool hit_limit = false;
  /// "" for a valid case, "disputed", or the argument that makes it invalid.
  std::string validity;
  std::string table;  ///< Expected, got and bound, if asked for.
  Notes notes;
  std::string stack;  ///< Where it crashed or hung, for describe_stack.
  /// Where the finding's worst element lies.
  std::size_t worst_output = 0;
  std::int64_t worst_position = 0;
  /// Every element was within its bounds, and only a check for the same bits has failed.
  bool is_about_bits = false;
  bool has_nonfinite = false;  ///< It failed on an input with a NaN or an infinity.

  bool failed() const { return summary.status == Status::Failed; }
  bool is_new_failure() const { return failed() && summary.known < 0; }
};

}  // namespace assay::fuzz
