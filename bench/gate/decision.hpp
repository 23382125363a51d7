#pragma once

#include <optional>
#include <vector>

#include "reports/model/gate_result.hpp"

namespace assay::bench {

/// What is known of a ratio that a stored report gives, and that cannot be measured again.
struct StoredRatio {
  double log_ratio = 0;
  double log_margin = 0;  ///< Half the width of its interval.
};

/// Decides the verdict of one row, one launch at a time. docs/gate.md derives the rule.
class RowDecision {
 public:
  /// `rows` is how many rows the gate compares. With `stored`, each launch measures the candidate
  /// against LibTorch, and `stored` is what that ratio used to be.
  RowDecision(double threshold, int rows, std::optional<StoredRatio> stored = std::nullopt)
      : threshold_(threshold), rows_(rows), stored_(stored) {}

  /// `ratio` is the candidate's time over the baseline's in one pair of fresh processes. Call this
  /// only while the verdict is Undecided.
  void add_launch(double ratio);

  GateVerdict verdict() const { return verdict_; }
  const std::optional<Estimate>& ratio() const { return ratio_; }
  int launches() const { return static_cast<int>(log_ratios_.size()); }

  /// Whether more launches must run even after time is up: the first few, and confirming ones.
  bool needs_more_launches() const;

 private:
  Estimate estimate() const;

  double threshold_;
  int rows_;
  std::optional<StoredRatio> stored_;
  std::vector<double> log_ratios_;
  std::optional<Estimate> ratio_;
  std::optional<int> confirmations_;  ///< Set while a slowdown is being confirmed.
  GateVerdict verdict_ = GateVerdict::Undecided;
};

}  // namespace assay::bench
