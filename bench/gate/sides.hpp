#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bench/gate/checkout.hpp"
#include "bench/gate/run_gate.hpp"

namespace assay::bench {

/// The candidate's and the baseline's timing processes, which can be restarted any number of times.
class Sides {
 public:
  /// Checks out and builds a git baseline. Throws UsageError.
  explicit Sides(const GateOptions& options);

  /// Replaces the processes with fresh ones. References to them stay valid.
  void launch();
  bool alive() { return candidate_ && candidate().alive() && baseline().alive(); }

  TimingProcess& candidate() { return *candidate_; }
  /// For a stored report this is the candidate's process, which also holds LibTorch as it did when
  /// the report was made.
  TimingProcess& baseline() { return baseline_setup_ ? *baseline_ : *candidate_; }

  /// Throws UsageError if a git baseline has loaded code from today's working tree.
  void check_baselines_code();

  /// The commit that a git baseline names, or empty.
  std::string commit() const { return checkout_ ? checkout_->commit() : ""; }

  /// Whether the kernel's file or function is missing from the baseline's commit.
  bool is_new(const std::string& spec) const;

 private:
  void build(const GateOptions& options);
  /// The first launch for a baseline of references. The candidate says which ops they must have.
  void compare_ops_of_candidate();
  /// If a git baseline failed to start because its file lacks a function, leaves that kernel out.
  bool drop_new_function(std::string_view error);

  std::optional<Checkout> checkout_;
  WorkerSetup candidate_setup_;
  std::optional<WorkerSetup> baseline_setup_;
  std::optional<TimingProcess> candidate_;
  std::optional<TimingProcess> baseline_;
  bool baseline_starts_first_ = false;
  std::set<std::string> new_specs_;
  const OpSet* ops_to_compare_ = nullptr;  ///< Set until that launch.
};

}  // namespace assay::bench
