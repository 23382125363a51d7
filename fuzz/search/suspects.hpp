#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "fuzz/search/plan.hpp"

namespace assay::fuzz {

/// Stands for the kernel when it was the oracle that failed.
inline constexpr int kOracle = -1;

/// The smallest of the failing cases that look alike, before shrinking.
struct Suspect {
  int kernel = kOracle;
  Case spec;
  Outcome outcome;
  std::int64_t occurrences = 0;
};

/// Keeps one suspect for each kernel, op, kind, dtype and mode, and for invalid input each
/// argument. Shrinking then shows which of them are the same fault.
class Suspects {
 public:
  void add(int kernel, const Case& spec, const Outcome& outcome);

  bool empty() const { return suspects_.empty(); }
  std::size_t size() const { return suspects_.size(); }
  std::vector<Suspect> list() const;

 private:
  using Key = std::tuple<int, const OpDefinition*, FailureKind, DType, std::string, std::string>;
  std::map<Key, Suspect> suspects_;
};

}  // namespace assay::fuzz
