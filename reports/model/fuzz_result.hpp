#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reports/model/finding.hpp"

namespace assay {

/// The `kernel` of a Failure that lies in the oracle.
inline constexpr const char* kOracleName = "oracle";

/// One fault: all the failing cases of a kernel and op that shrank to the same kind and needs.
struct Failure {
  std::string kernel;
  std::string op;
  std::vector<std::string> dtypes;  ///< All in which it was seen.
  Finding finding;                  ///< On the shrunk case.
  std::string shrunk_case;
  std::string original_case;
  std::vector<std::string> needs;  ///< Such as "only when self is misaligned".
  std::string replay;              ///< A shell command.
  std::string snippet;             ///< A stand-alone PyTorch program.
  std::int64_t occurrences = 0;
  bool flaky = false;  ///< It did not fail every time. That is still a failure.
  std::string
      test;  ///< A Python file that calls the user's kernel, and needs no assay. May be empty.
  // For a known-failure list:
  std::vector<std::string> kinds;  ///< All as which it was seen.
  std::vector<std::string> when;   ///< Its needs as conditions, which all its cases meet.
};

/// An entry of a known-failure list, and what it matched in this run.
struct KnownFailureUse {
  std::string source;  ///< File and line.
  std::string kernel;
  std::string summary;  ///< Its ops, dtypes, kinds and conditions.
  std::string reason;
  std::int64_t tried = 0;    ///< Cases that met its conditions.
  std::int64_t matched = 0;  ///< Cases that failed as the entry describes.
  bool stale = false;        ///< It no longer fails. That is a warning, not a failure.
};

/// The totals of one kernel on one op.
struct KernelTally {
  std::string kernel;
  std::string op;
  std::int64_t judged = 0;  ///< Cases, the failed and known ones included.
  std::int64_t failed = 0;
  std::int64_t known = 0;
  std::int64_t declined = 0;
  std::int64_t elements = 0;
  std::int64_t unproven_elements = 0;  ///< Their bound is too wide, or their sum can overflow.
  double worst_error_share = 0;        ///< The largest error of a passing case, over its bound.
  std::int64_t sampled_elements = 0;   ///< Their bound is statistical.
  std::int64_t warned = 0;             ///< Cases with special values on which it disagreed.
  std::int64_t unproven_cases = 0;     ///< Judged ones in which no element had a useful bound.
  std::string decline_reason;          ///< That of one of the declined cases.
  std::int64_t rows_alone = 0;         ///< Cases in which --batch-invariant could compare a row.
};

/// How many judged cases had one combination of features.
struct CoverageCell {
  std::string op;
  std::string dtype;
  std::string mode;       ///< The op's own, such as "max" or "inner dim".
  std::string layout;     ///< "contiguous", "permuted", "gapped" or "broadcast".
  std::string alignment;  ///< "aligned" or "misaligned".
  std::string size;       ///< "empty", "small", "medium" or "large".
  std::int64_t cases = 0;
};

struct FuzzResult {
  std::uint64_t seed = 0;
  std::string tier;   ///< "default", "small", "medium", "model" or "large".
  std::string shard;  ///< "2/8", or empty.
  bool strict = false;
  bool invalid = false;
  std::vector<std::string> allowed;  ///< What --allow accepted, such as "ftz".

  std::int64_t cases = 0;  ///< Judged by at least one kernel, repeats not counted.
  double seconds = 0;
  std::vector<KernelTally> tallies;
  std::vector<CoverageCell> coverage;
  std::vector<Failure> failures;
  std::vector<KnownFailureUse> known;
  std::vector<std::string> notes;  ///< What was skipped or cut short, and why.
  std::string where;               ///< The text of --where.
  double min_judged = 0;           ///< The share of a kernel's cases that must get a real verdict.
  bool deterministic = false;
  bool batch_invariant = false;
};

}  // namespace assay
