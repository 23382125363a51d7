#include "bench/timing/interleaved_timer.hpp"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "reports/model/bench_result.hpp"
#include "system/machine.hpp"

namespace assay::bench {
namespace {

/// Much longer than reading the clock, and much shorter than a scheduler's time slice, so that most
/// bursts run undisturbed even on a busy machine.
constexpr double kBurstSeconds = 1e-3;
/// Calls longer than this need no warm-up.
constexpr double kLongCallSeconds = 10e-3;

std::int64_t calls_in_burst(double call_seconds) {
  return static_cast<std::int64_t>(std::ceil(kBurstSeconds / call_seconds));
}

std::int64_t warm_calls_for(double call_seconds) {
  if (call_seconds > kLongCallSeconds) return 0;
  return 1 + calls_in_burst(call_seconds) / 4;
}

}  // namespace

InterleavedTimer::InterleavedTimer(std::vector<TimedKernel*> kernels, const MemoryLayout& layout,
                                   int threads, bool same_cpu)
    : kernels_(std::move(kernels)),
      input_sets_(std::ssize(layout.offsets)),
      threads_(threads),
      // The scheduler has just woken this process, most likely on a CPU with nothing else to do.
      cpu_(same_cpu && threads == 1 ? sched_getcpu() : -1) {}

Reply InterleavedTimer::ask(TimedKernel& timed, Request request) {
  if (timed.dropped) return {};
  for (TimedKernel* other : kernels_) {
    if (other->process != timed.process) other->process->pause();
  }
  request.kernel = timed.kernel;
  request.threads = threads_ == kOnGpu ? 1 : threads_;
  Reply reply = timed.process->ask(request);
  if (reply.finding || !reply.declined.empty()) {
    timed.failure = reply;
    const bool is_verdict = request.action == "judge" || request.action == "rerun";
    timed.dropped = !is_verdict || reply.known_reason.empty();
  }
  if (!timed.process->alive()) throw ProcessDied();
  return reply;
}

double InterleavedTimer::time(TimedKernel& timed, std::int64_t warm_calls, std::int64_t calls) {
  // Kernels continue one shared cycle through the input sets, so that none runs on inputs that the
  // previous kernel left in cache.
  const Burst burst{next_input_set_, warm_calls, calls};
  next_input_set_ += warm_calls + calls;
  const Reply reply = ask(timed, {.action = "time", .cpu = cpu_, .burst = burst});
  timed.waits_for_host = reply.waits_for_host;
  return reply.seconds;
}

void InterleavedTimer::warm_up() {
  for (TimedKernel* timed : kernels_) {
    // Unpinned, because threads that a kernel starts on its first call would inherit the pin.
    const int cpu = std::exchange(cpu_, -1);
    double seconds = time(*timed, 1, input_sets_ - 1);
    cpu_ = cpu;
    if (timed->call_seconds > 0) continue;
    for (int step = 0; step < 3 && !timed->dropped && seconds < kLongCallSeconds; ++step) {
      seconds = std::min(seconds, time(*timed, 0, calls_in_burst(seconds)));
    }
    timed->call_seconds = seconds;
  }
}

void InterleavedTimer::run_rounds(int fewest, int most, double seconds) {
  for (TimedKernel* timed : kernels_) timed->samples.clear();
  const double end = now() + seconds;
  for (int round = 0; round % 2 == 1 || round < fewest || (round < most && now() < end); ++round) {
    for (TimedKernel* timed : kernels_) {
      if (timed->dropped) continue;
      const double guess = timed->call_seconds;
      timed->samples.push_back(time(*timed, warm_calls_for(guess), calls_in_burst(guess)));
    }
    std::ranges::reverse(kernels_);
  }
}

void InterleavedTimer::check(TimedKernel& timed) {
  ask(timed, {.action = "run"});
  const Reply reply = ask(timed, {.action = "judge"});
  timed.is_loose = reply.is_loose;
  timed.is_proved = timed.is_proved || !reply.proves_nothing;
}

void InterleavedTimer::check() {
  for (TimedKernel* timed : kernels_) check(*timed);
}

void InterleavedTimer::check_for_reuse(TimedKernel& timed) {
  // Twice, since a kernel may do the work on some of its calls.
  for (int i = 0; i < 2 && !timed.failure; ++i) ask(timed, {.action = "rerun"});
  if (!timed.failure) ask(timed, {.action = "unseen"});
}

void InterleavedTimer::check_again() {
  for (TimedKernel* timed : kernels_) {
    if (!timed->is_loose) continue;
    check(*timed);
    if (timed->is_proved || timed->dropped) continue;
    timed->failure = Reply{.declined = "it could not be checked, for no element has a useful bound",
                           .proves_nothing = true};
    timed->dropped = true;
  }
}

}  // namespace assay::bench
