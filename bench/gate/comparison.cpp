#include "bench/gate/comparison.hpp"

#include <cmath>

#include "bench/statistics.hpp"

namespace assay::bench {

bool Comparison::is_open() const {
  return !candidate.dropped && !baseline.dropped && decision &&
         decision->verdict() == GateVerdict::Undecided;
}

void Comparison::record_launch() {
  decision->add_launch(median(paired_ratios(candidate.samples, baseline.samples)));
  candidate_seconds.push_back(median(candidate.samples));
  baseline_seconds.push_back(median(baseline.samples));
}

std::optional<GateRow> Comparison::result() const {
  GateRow done = row;
  if (candidate.dropped) {
    const Reply& failure = *candidate.failure;
    if (failure.finding && failure.known_reason.empty()) {
      done.verdict = GateVerdict::Wrong;
      done.note.clear();
      done.finding = failure.finding;
      if (!failure.case_text.empty()) done.case_text = failure.case_text;
      return done;
    }
    if (failure.proves_nothing) {
      done.verdict = GateVerdict::Undecided;
      done.is_unchecked = true;
      done.note = "It was not timed: " + failure.declined + ".";
      return done;
    }
    if (!is_successor || baseline.dropped) return std::nullopt;
    done.verdict = GateVerdict::Vanished;
    done.note = "The kernel no longer takes it: " + failure.declined + failure.known_reason;
    return done;
  }

  if (baseline.dropped) {
    done.verdict = GateVerdict::New;
    if (const std::optional<Reply>& failure = baseline.failure) {
      done.note = failure->finding ? "The baseline fails on it: " + failure->finding->message
                                   : "The baseline does not take it: " + failure->declined;
    }
    return done;
  }

  if (baseline.failure)
    done.note = "The baseline has a known fault: " + baseline.failure->known_reason;
  if (candidate.failure)
    done.note = "The kernel has a known fault: " + candidate.failure->known_reason;
  if (candidate_seconds.empty()) return done;
  done.verdict = decision->verdict();
  done.time_ratio = decision->ratio();
  done.launches = decision->launches();
  done.candidate_seconds = median(candidate_seconds);
  // For a stored report: what the old kernel would take on today's machine.
  done.baseline_seconds = median(baseline_seconds) * (stored ? std::exp(stored->log_ratio) : 1);
  return done;
}

GateRow row_for(const WorkloadInfo& workload, int threads, const std::string& kernel,
                GateVerdict verdict, const std::string& note) {
  return {.workload = workload.name,
          .family = workload.family,
          .op = workload.op,
          .dtype = workload.dtype,
          .case_text = workload.case_text,
          .threads = threads,
          .kernel = kernel,
          .verdict = verdict,
          .note = note};
}

}  // namespace assay::bench
