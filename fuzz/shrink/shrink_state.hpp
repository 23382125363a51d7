#pragma once

#include <functional>
#include <optional>
#include <unordered_set>

#include "harness/op/op.hpp"

namespace assay::fuzz {

/// Whether a case fails as the original did. Nothing once time has run out.
using StillFails = std::function<std::optional<bool>(const Case&)>;

/// The best failing case so far, and the edits of it that have been tried.
class ShrinkState {
 public:
  ShrinkState(Case original, const StillFails& still_fails);

  const Case& best() const { return best_; }
  bool is_out_of_time() const { return out_of_time_; }

  /// Keeps the edit if the case still fails with it. No case is run twice.
  bool attempt(const Edit& edit);

  /// Tries the edits that `list(best())` gives, which may differ after each one that is kept.
  void attempt_each(std::vector<Edit> (*list)(const Case&));

  /// Repeats `passes` until none of their edits is kept.
  void until_stuck(std::initializer_list<void (*)(ShrinkState&)> passes);

  /// Replaces the best case with an equivalent form of it, without running it.
  void restate(Case same) { best_ = std::move(same); }

 private:
  bool accept_if_failing(Case candidate);

  Case best_;
  const StillFails& still_fails_;
  bool broken_by_values_;  ///< Invalid only because of an index or an offset.
  std::unordered_set<std::size_t> tried_;
  std::int64_t accepted_ = 0;
  bool out_of_time_ = false;
};

}  // namespace assay::fuzz
