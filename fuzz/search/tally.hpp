#pragma once

#include <map>
#include <vector>

#include "fuzz/search/search_config.hpp"
#include "fuzz/search/shared_results.hpp"
#include "reports/model/fuzz_result.hpp"

namespace assay::fuzz {

CoverageKey coverage_key_of(const Case& test_case);

/// Adds up a run's records. Its size does not grow with the number of cases.
class Tally {
 public:
  /// Each kernel of a generated stream gets a tally, so that an op that never runs is reported.
  explicit Tally(const SearchConfig& config);

  /// Returns whether the kernel judged the case.
  bool add(const Record& record, CaseStream::Source source);

  /// Counts a case that at least one kernel judged.
  void add_case(const Record& record);

  bool has_judged(const Op* op, int kernel) const;

  std::int64_t cases() const { return cases_; }

  /// Sets the counts, the coverage and the uses of known failures, and adds notes.
  void write(FuzzResult& result) const;

 private:
  struct KnownCounts {
    std::int64_t tried = 0;
    std::int64_t matched = 0;
  };

  const SearchConfig& config_;
  std::int64_t cases_ = 0;
  std::map<std::pair<OpKey, int>, KernelTally> kernels_;
  std::map<std::pair<OpKey, CoverageKey>, std::int64_t> coverage_;
  std::map<OpKey, std::int64_t> too_large_;
  std::vector<KnownCounts> known_;
};

}  // namespace assay::fuzz
