#include "bench/gate/batch.hpp"

#include <algorithm>

#include "harness/case/case_text.hpp"
#include "system/machine.hpp"

namespace assay::bench {
namespace {

constexpr int kFewestRounds = 4;
constexpr int kMostRounds = 24;
constexpr double kSecondsForRounds = 0.12;
/// A row that is undecided after this many launches is timed for up to four times as long.
constexpr int kLaunchesBeforeLonger = 4;

/// The values are in shared memory already, and an older build might not know their patterns.
std::string text_without_values(Case test_case) {
  for (Operand& input : test_case.inputs) input.values = {};
  return to_string(test_case);
}

bool wants_launch(const Comparison& comparison, bool is_late) {
  return comparison.is_open() && (!is_late || comparison.decision->needs_more_launches());
}

}  // namespace

std::int64_t WorkloadBatch::bytes() const {
  std::int64_t total = 0;
  for (const Member& member : members_) total += member.load.layout.bytes;
  return total;
}

void WorkloadBatch::add(const Workload& workload, const MemoryLayout& layout,
                        std::vector<Comparison>& comparisons) {
  Member& member = members_.emplace_back();
  member.memory.grow_to(layout.bytes);
  member.comparisons = &comparisons;
  member.load = {.action = "load",
                 .case_text = text_without_values(workload.test_case),
                 .memory = member.memory.path(),
                 .layout = layout};
  until_no_process_is_lost([&] { check(member, workload); });
}

void WorkloadBatch::check(const Member& member, const Workload& workload) {
  if (!sides_.alive()) sides_.launch();
  const auto timer_for = [&](TimedKernel& timed, const Comparison& comparison) {
    return InterleavedTimer({&timed}, member.load.layout, comparison.row.threads, false);
  };

  Request load = member.load;
  load.case_text = workload.info.case_text;
  sides_.candidate().ask(load);
  sides_.candidate().ask({.action = "fill"});
  for (Comparison& each : *member.comparisons) timer_for(each.candidate, each).warm_up();
  sides_.candidate().ask({.action = "swap"});
  for (Comparison& each : *member.comparisons) timer_for(each.candidate, each).check();

  std::string refusal;
  if (&sides_.baseline() != &sides_.candidate()) {
    sides_.candidate().pause();
    refusal = sides_.baseline().try_ask(member.load).error;
  }
  for (Comparison& each : *member.comparisons) {
    if (!refusal.empty() && !each.baseline.dropped) {
      each.baseline.failure = Reply{.declined = refusal};
      each.baseline.dropped = true;
    }
    timer_for(each.baseline, each).check();
  }
  // Only now, because a kernel may import its code on its first call.
  sides_.check_baselines_code();
  if (&sides_.baseline() != &sides_.candidate()) sides_.baseline().pause();
  for (Comparison& each : *member.comparisons) {
    if (options_.registry->backends.find(each.row.kernel).takes_path)
      timer_for(each.candidate, each).check_for_reuse(each.candidate);
  }

  if (std::ranges::none_of(*member.comparisons,
                           [](const Comparison& each) { return each.candidate.is_loose; }))
    return;
  sides_.candidate().ask({.action = "tighten"});
  for (Comparison& each : *member.comparisons) timer_for(each.candidate, each).check_again();
  sides_.candidate().ask(load);
  sides_.candidate().ask({.action = "fill"});
}

void WorkloadBatch::time(const Member& member, bool is_late) {
  bool is_loaded = false;
  for (Comparison& comparison : *member.comparisons) {
    if (!wants_launch(comparison, is_late)) continue;
    if (!is_loaded) {
      if (!sides_.alive()) sides_.launch();
      sides_.candidate().ask(member.load);
      if (&sides_.baseline() != &sides_.candidate()) sides_.baseline().ask(member.load);
      is_loaded = true;
    }
    const int launches = comparison.decision->launches();
    std::vector kernels{&comparison.candidate, &comparison.baseline};
    if (launches % 2 == 1) std::ranges::reverse(kernels);
    InterleavedTimer timer(kernels, member.load.layout, comparison.row.threads, true);
    timer.warm_up();
    const int effort = std::min(4, 1 + launches / kLaunchesBeforeLonger);
    timer.run_rounds(kFewestRounds, kMostRounds * effort, kSecondsForRounds * effort);
    if (comparison.is_open()) comparison.record_launch();
  }
}

void WorkloadBatch::decide(double seconds) {
  const double end = now() + seconds;
  for (int launch = 1;; ++launch) {
    const bool is_late = now() >= end;
    std::int64_t open_rows = 0;
    for (const Member& member : members_) {
      open_rows += std::ranges::count_if(
          *member.comparisons, [&](const Comparison& each) { return wants_launch(each, is_late); });
    }
    if (open_rows == 0) return;

    options_.progress("launch " + std::to_string(launch) +
                      ", rows to decide: " + std::to_string(open_rows));
    // The first launch has already been made, for the output checks.
    if (launch > 1) sides_.launch();
    for (const Member& member : members_) until_no_process_is_lost([&] { time(member, is_late); });
  }
}

}  // namespace assay::bench
