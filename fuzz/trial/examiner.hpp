#pragma once

#include <span>
#include <vector>

#include "fuzz/trial/activity.hpp"
#include "harness/known/known_failures.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/verdict/judge.hpp"

namespace assay::fuzz {

/// How kernels are judged. Fixed for a run.
struct Rules {
  Allowances allowances;
  KnownFailures known;
  /// Kernels that are not assay's get invalid and disputed cases too.
  bool invalid = false;
};

enum class Depth {
  AtEnd,    ///< One call, with each operand against the guard page behind it.
  AtStart,  ///< One call, against the guard page in front.
  /// Both, and one with other values in between, each on another number of threads. Replay always
  /// uses this, so a case string need not say how it was run.
  Thorough,
};

/// Runs kernels on guarded buffers and judges all that they did. It lives in a worker.
class Examiner {
 public:
  Examiner(const Kernels& kernels, const Rules& rules, Activity& activity);
  Examiner(const Examiner&) = delete;
  Examiner& operator=(const Examiner&) = delete;
  ~Examiner();

  /// One outcome for each of `kernels`, which are positions in the constructor's list.
  std::vector<Outcome> examine(const Case& spec, std::span<const int> kernels, Depth depth,
                               bool with_table = false);

 private:
  struct Pass;
  struct Subject;

  void run_pass(const Case& spec, const Pass& pass, std::vector<Subject>& subjects);
  void run_kernel(const Pass& pass, const std::string& validity, Judge& judge, Subject& subject);
  void check_results(const Pass& pass, Judge& judge, const std::vector<TensorView>& results,
                     Subject& subject);

  const Kernels& kernels_;
  const Rules& rules_;
  Activity& activity_;
  Workspace workspace_;
};

}  // namespace assay::fuzz
