#pragma once

#include <string>
#include <vector>

#include "fuzz/regression/regression_test.hpp"
#include "fuzz/search/search_config.hpp"

// Messages between a fuzzing worker and its parent. Both are the same program, so the format may
// change freely.
namespace assay::fuzz {

struct Discovery {
  std::vector<KernelClaims> kernels;
  std::string error;
};

/// Consecutive cases from one CaseStream.
struct Batch {
  std::size_t stream = 0;
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::vector<int> kernels;
  std::vector<int> done_with_first;  ///< Kernels that killed an earlier worker on the first case.
  bool is_required =
      false;  ///< It holds stored cases or an op's first ones, and runs past `--time`.
};

/// A batch, or else one case for its one kernel.
struct Request {
  Batch batch;
  std::string single_case;
  RunMode run_mode = RunMode::Thorough;
  bool with_table = false;
  /// If not 0, a few other cases from this seed run first, to leave their state behind.
  std::uint64_t earlier_cases_seed = 0;
  /// If set, the case does not run, and the reply's `table` is a regression test for it.
  bool wants_test = false;
  TestFocus focus;
};

/// A batch gets a reply for each new failure and for each kernel's first declined case, and then a
/// final reply. A single case gets only the final reply.
struct Reply {
  bool is_last = false;
  std::uint64_t position = 0;
  int kernel = 0;
  Outcome outcome;
  std::string usage_error;   ///< If not empty, it ends the run.
  int debugged_process = 0;  ///< If not 0, the worker now waits for a debugger to attach to this.
};

template <class Message>
std::string encode(const Message& message);

/// Throws if the bytes are not such a message.
template <class Message>
Message decode(const std::string& bytes);

}  // namespace assay::fuzz
