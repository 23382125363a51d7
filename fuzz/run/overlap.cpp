#include "fuzz/run/overlap.hpp"

#include <omp.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

#include "fuzz/run/result_bits.hpp"
#include "harness/edit/values.hpp"

namespace assay::fuzz {
namespace {

constexpr int kTries = 4;
/// Python threads take turns, so its small calls overlap only now and then.
constexpr std::chrono::milliseconds kTimeForOtherProcess{30};

/// Runs `first` on this thread and `second` on another, and then throws what either has thrown.
void run_together(Calls calls, const std::function<void()>& first,
                  const std::function<void()>& second) {
  const int threads = omp_get_max_threads();
  std::array<std::exception_ptr, 2> errors;
  const auto run = [&](int which) {
    try {
      omp_set_num_threads(threads);
      (which == 0 ? first : second)();
    } catch (...) {
      errors.at(which) = std::current_exception();
    }
  };
  if (calls == Calls::Nested && omp_get_thread_limit() > 1) {
    omp_set_dynamic(0);
#pragma omp parallel num_threads(2)
    run(omp_get_thread_num());
  } else {
    const std::jthread other(run, 1);
    run(0);
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace

void run_overlapped(Kernel& kernel, const PreparedCall& prepared, Workspace& workspace,
                    Workspace& spare) {
  const Case& test_case = *workspace.call().test_case;
  prepared.run();
  const std::uint64_t alone = digest_of(prepared.results());
  Case other_case = with_other_values(test_case);
  if (find_invalid(spare.load(other_case))) other_case = test_case;
  const PreparedCall other = kernel.prepare(spare.load_for_kernel(other_case));

  const auto end =
      std::chrono::steady_clock::now() + kTimeForOtherProcess * (kernel.other_process() ? 1 : 0);
  const auto try_a_few_times = [&](const std::function<void()>& run) {
    for (int i = 0; i < kTries || std::chrono::steady_clock::now() < end; ++i) {
      workspace.reset_outputs();
      run();
      if (digest_of(prepared.results()) != alone) return;
    }
  };
  if (prepared.run_beside) return try_a_few_times([&] { prepared.run_beside(other.run); });

  std::atomic<bool> has_started = false;
  std::atomic<bool> is_over = false;
  const auto make_judged_calls = [&] {
    has_started.wait(false);
    try {
      try_a_few_times(prepared.run);
    } catch (...) {
      is_over = true;
      throw;
    }
    is_over = true;
  };
  const auto repeat_other_call = [&] {
    has_started = true;
    has_started.notify_one();
    while (!is_over) {
      spare.reset_outputs();
      other.run();
      // With one core for both, this lets the other thread in before the time slice is over.
      std::this_thread::yield();
    }
  };
  run_together(test_case.calls, make_judged_calls, repeat_other_call);
}

}  // namespace assay::fuzz
