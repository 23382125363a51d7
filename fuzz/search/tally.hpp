#pragma once

#include <map>
#include <vector>

#include "fuzz/search/ledger.hpp"
#include "fuzz/search/plan.hpp"
#include "reports/model/fuzz_result.hpp"

namespace assay::fuzz {

Features features_of(const Case& spec);

/// Adds up a run's records. Its size does not grow with the number of cases.
class Tally {
 public:
  explicit Tally(const Plan& plan) : plan_(plan), known_(plan.rules.known.size()) {}

  /// Returns whether the kernel judged the case.
  bool add(const Record& record, Stream::Source source);

  /// Counts a case that at least one kernel judged.
  void add_case(const Record& record);

  std::int64_t cases() const { return cases_; }

  /// Sets the counts, the coverage and the uses of known failures, and adds notes.
  void write(FuzzResult& result) const;

 private:
  struct KnownCounts {
    std::int64_t tried = 0;
    std::int64_t matched = 0;
  };

  const Plan& plan_;
  std::int64_t cases_ = 0;
  // Ops lie in one array, so their addresses sort in the order of all_ops().
  std::map<std::pair<const OpDefinition*, int>, KernelTally> kernels_;
  std::map<std::pair<const OpDefinition*, Features>, std::int64_t> coverage_;
  std::map<const OpDefinition*, std::int64_t> too_large_;
  std::vector<KnownCounts> known_;
};

}  // namespace assay::fuzz
