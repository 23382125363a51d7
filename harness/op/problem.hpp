#pragma once

#include <optional>

#include "harness/op/op.hpp"

namespace assay {

/// The trait that is true at a problem's own sizes.
inline constexpr const char* kOwnSizesTrait = "own_sizes";

/// An op derives from this if it is a problem of another benchmark. Such a problem states one set
/// of sizes, and its answers may rely on those.
class Problem {
 public:
  virtual ~Problem() = default;

  virtual bool has_own_sizes(const Case& test_case) const = 0;
  /// The case with the same kind of values at those sizes. Nothing if it would take long to run.
  virtual std::optional<Case> at_own_sizes(const Case& test_case) const = 0;
  /// An estimate of the memory for weights and intermediate results, which are no operands.
  virtual std::int64_t hidden_bytes(const Case& test_case) const = 0;
};

/// Null for any other op.
inline const Problem* as_problem(const Op& op) { return dynamic_cast<const Problem*>(&op); }

inline bool has_own_sizes(const Case& test_case) {
  const Problem* const problem = as_problem(*test_case.op);
  return problem != nullptr && problem->has_own_sizes(test_case);
}

inline std::int64_t hidden_bytes(const Case& test_case) {
  const Problem* const problem = as_problem(*test_case.op);
  return problem != nullptr ? problem->hidden_bytes(test_case) : 0;
}

}  // namespace assay
