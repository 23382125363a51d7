#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/search/failing_cases.hpp"
#include "fuzz/search/supervisor.hpp"
#include "fuzz/search/tally.hpp"

namespace assay::fuzz {

struct SearchLimits {
  int jobs = 1;
  std::optional<Clock::time_point> deadline;
  bool fail_fast = false;
};

struct SearchResult {
  Tally tally;
  FailingCases failing_cases;
  std::vector<std::string> notes;
  Notes keyed_notes;  ///< Those that many cases may give.
  /// By kernel and op, one reason that it gave for declining a case.
  std::map<std::pair<std::string, std::string>, std::string> decline_reasons;
};

/// Runs the streams of `config` on workers until they end, a limit is reached or a signal arrives.
/// `on_tick` is called many times a second. Throws UsageError on a malformed stored case.
SearchResult search(const SearchConfig& config, const SearchLimits& limits,
                    const std::function<void(const SearchResult&)>& on_tick);

}  // namespace assay::fuzz
