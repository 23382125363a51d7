#pragma once

#include <span>
#include <vector>

#include "fuzz/run/activity.hpp"
#include "harness/known/known_failures.hpp"
#include "harness/limits/case_filter.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/verdict/judge.hpp"

namespace assay::fuzz {

/// How kernels are judged. Fixed for a run.
struct Rules {
  Allowances allowances;
  KnownFailures known;
  Where where;
  /// Also give invalid and disputed cases to kernels that are not assay's own.
  bool invalid = false;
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

  void run_pass(const Case& test_case, const Pass& pass, std::vector<KernelRun>& runs);
  void run_kernel(const Pass& pass, const std::string& validity, Judge& judge, KernelRun& run);
  void check_results(const Pass& pass, Judge& judge, const std::vector<TensorView>& results,
                     KernelRun& run);

  const Kernels& kernels_;
  const Rules& rules_;
  Activity& activity_;
  Workspace workspace_;
};

}  // namespace assay::fuzz
