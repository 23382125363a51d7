#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "fuzz/search/history.hpp"
#include "fuzz/search/search_config.hpp"
#include "fuzz/search/trait_ranges.hpp"

namespace assay::fuzz {

/// Used as the kernel number when the oracle itself failed.
inline constexpr int kOracle = -1;

/// The smallest of the failing cases that look alike, before shrinking.
struct FailingCase {
  int kernel = kOracle;
  Case test_case;
  Outcome outcome;
  std::int64_t occurrences = 0;
  History history;     ///< What its worker had run before it.
  TraitRanges traits;  ///< Over all the occurrences.
};

/// Keeps one failing case for each kernel, op, kind, dtype and mode, and for invalid input one for
/// each argument. One at a problem's own sizes is kept too. Shrinking then shows which of them are
/// the same fault.
class FailingCases {
 public:
  void add(int kernel, const Case& test_case, const Outcome& outcome,
           const std::function<History()>& history);

  bool empty() const { return cases_.empty(); }
  std::size_t size() const { return cases_.size(); }
  std::vector<FailingCase> list() const;

 private:
  using Key = std::tuple<int, OpKey, FailureKind, DType, std::string, std::string, bool>;
  std::map<Key, FailingCase> cases_;
};

}  // namespace assay::fuzz
