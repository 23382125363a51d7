#pragma once

#include <span>
#include <vector>

#include "fuzz/run/activity.hpp"
#include "harness/known/known_failures.hpp"
#include "harness/limits/case_filter.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/verdict/judge.hpp"

namespace assay::fuzz {

/// The flags that ask for the same bits from a user's kernel.
struct BitChecks {
  bool deterministic = false;    ///< On every run with the same number of threads.
  bool batch_invariant = false;  ///< For a row, whatever else is in its batch.
};

/// How kernels are judged. Fixed for a run.
struct Rules {
  Allowances allowances;
  KnownFailures known;
  Where where;
  /// Also give invalid and disputed cases to kernels that are not assay's own.
  bool invalid = false;
  BitChecks same_bits;
};

enum class RunMode {
  AtEnd,    ///< One call, with each operand against the guard page behind it.
  AtStart,  ///< One call, against the guard page in front.
  /// Both placements, with a call on other values between them, each at a different thread count.
  /// Replay always uses this, so a case string need not say how it was run.
  Thorough,
};

/// Runs kernels on guarded buffers, and checks their results and their writes. Used in a worker.
class CaseRunner {
 public:
  CaseRunner(const Kernels& kernels, const Rules& rules, Activity& activity);
  CaseRunner(const CaseRunner&) = delete;
  CaseRunner& operator=(const CaseRunner&) = delete;
  ~CaseRunner();

  /// One outcome for each of `kernels`, which are positions in the constructor's list.
  std::vector<Outcome> run_case(const Case& test_case, std::span<const int> kernels,
                                RunMode run_mode, bool with_table = false);

 private:
  struct Pass;
  struct KernelRun;

  void run_earlier_calls(const Case& test_case, std::span<const int> kernels);
  void run_pass(const Case& test_case, const Pass& pass, std::vector<KernelRun>& runs);
  /// For an interpreted kernel, repeats the first pass with each further autotune config.
  void run_other_configs(const Case& test_case, Placement placement, bool with_table,
                         KernelRun& run);
  void run_kernel(const Pass& pass, const std::string& validity, const Call& call, Judge& judge,
                  KernelRun& run);
  void enter_kernel(int kernel);
  /// Whether a thread that the call has started changes an operand after the call has returned.
  bool writes_late(int kernel, Outcome& outcome);
  void check_results(const Pass& pass, const Call& call, Judge& judge,
                     const std::vector<TensorView>& results, KernelRun& run);
  void check_rows_alone(const Call& call, const TensorView& result, KernelRun& run);

  const Kernels& kernels_;
  const Rules& rules_;
  Activity& activity_;
  Workspace workspace_;                 ///< What kernels get.
  Workspace plain_;                     ///< What the oracle gets, if it cannot take that.
  Workspace spare_;                     ///< For a second call.
  std::vector<int> waits_for_threads_;  ///< How often each kernel's new threads were waited for.
};

}  // namespace assay::fuzz
