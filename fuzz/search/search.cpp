#include "fuzz/search/search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "fuzz/search/scheduler.hpp"
#include "harness/case/case_text.hpp"
#include "system/interrupt.hpp"
#include "system/usage_error.hpp"

namespace assay::fuzz {
namespace {

/// Each timeout costs seconds, so a kernel that keeps hanging would leave no time for the others.
constexpr int kMostLimitHits = 3;
/// Extra time after the deadline, to find out whether a call that is still running hangs.
constexpr Seconds kGraceTime{8};

struct Job {
  Supervisor supervisor;
  std::optional<Batch> batch;
  std::map<const Op*, History> histories;  ///< What its worker has run since it started.
};

class Search {
 public:
  Search(const SearchConfig& config, const SearchLimits& limits)
      : config_(config), limits_(limits), scheduler_(config), result_{Tally(config)} {
    for (int i = 0; i < limits.jobs; ++i) jobs_.push_back({Supervisor(config)});
  }

  SearchResult run(const std::function<void(const SearchResult&)>& on_tick) {
    while (!must_stop_now()) {
      std::vector<const Worker*> busy;
      for (Job& job : jobs_) {
        keep_busy(job);
        if (job.batch) busy.push_back(job.supervisor.worker());
      }
      if (busy.empty()) break;
      wait_for_any(busy, kWatchPeriod);
      for (Job& job : jobs_) {
        if (job.batch) handle_event(job);
      }
      on_tick(result_);
    }
    for (Job& job : jobs_) {
      if (job.batch) abandon(job);
    }
    return std::move(result_);
  }

 private:
  bool must_stop_now() const {
    return interrupted() ||
           (limits_.deadline &&
            Clock::now() >= std::max(*limits_.deadline, last_required_work_) + kGraceTime);
  }

  /// A stored case with earlier calls must not find the state that other cases have left.
  bool needs_fresh_worker(const Batch& batch) const {
    const std::vector<Case>& stored = config_.streams[batch.stream].stored;
    return !stored.empty() && !stored.front().earlier.empty();
  }

  void keep_busy(Job& job) {
    const bool has_failed = limits_.fail_fast && !result_.failing_cases.empty();
    const bool is_late = limits_.deadline && Clock::now() >= *limits_.deadline;
    if (!job.batch && !has_failed) {
      job.batch = scheduler_.next(is_late);
      if (job.batch && needs_fresh_worker(*job.batch)) job.supervisor.restart();
      if (job.batch && job.supervisor.worker() == nullptr) job.histories.clear();
      if (job.batch) job.supervisor.send({*job.batch});
    }
    if (job.batch && job.batch->is_required && !has_failed) {
      last_required_work_ = Clock::now();
    } else if (has_failed || is_late) {
      job.supervisor.shared_results().stop = true;
    }
    // The clock of such a call has not started, so it could hang unseen.
    if (job.batch && job.supervisor.worker()->is_setting_up()) last_required_work_ = Clock::now();
  }

  /// Whether each kernel of the batch has been judged on its op by now.
  bool is_judged(const Batch& batch) const {
    const Op* const op = config_.streams[batch.stream].generator.op;
    return std::ranges::all_of(batch.kernels,
                               [&](int kernel) { return result_.tally.has_judged(op, kernel); });
  }

  History& history_of(Job& job) const {
    return job.histories[config_.streams[job.batch->stream].generator.op];
  }

  void handle_event(Job& job) {
    const auto event = job.supervisor.poll();
    const auto* const reply = std::get_if<Reply>(&event);
    if (reply != nullptr && !reply->usage_error.empty()) throw UsageError(reply->usage_error);
    if (reply != nullptr && !reply->is_last) {
      add_reported(*job.batch, *reply, history_of(job));
    } else if (!std::holds_alternative<std::monostate>(event)) {
      add_records(job);
      if (const auto* death = std::get_if<WorkerDeath>(&event))
        add_death(*job.batch, *death, history_of(job));
      history_of(job).add(*job.batch);
      if (!is_judged(*job.batch)) scheduler_.require_another(job.batch->stream);
      job.batch.reset();
    }
  }

  /// Keeps what a worker had finished when the run was cut off.
  void abandon(Job& job) {
    job.supervisor.shared_results().stop = true;
    while (job.batch && wait_for_any(std::array{job.supervisor.worker()}, 5 * kWatchPeriod)) {
      handle_event(job);
    }
    job.supervisor.restart();
    if (!job.batch) return;
    add_records(job);
    const Activity& activity = job.supervisor.shared_results().activity;
    if (interrupted() || activity.phase != Phase::Running) return;
    result_.notes.push_back(fmt::format(
        "{} was still within its timeout when the time ran out, so it has no verdict on: {}",
        config_.kernels.at(activity.kernel).spec,
        to_string(config_.streams[job.batch->stream].at(activity.position).value())));
  }

  void add_reported(const Batch& batch, const Reply& reply, const History& history) {
    const Case test_case = config_.streams[batch.stream].at(reply.position).value();
    if (reply.outcome.summary.status == Status::Malformed) {
      throw UsageError(
          fmt::format("{}, in the case {}", reply.outcome.finding.message, to_string(test_case)));
    }
    if (reply.outcome.summary.status == Status::Declined) {
      result_.decline_reasons.try_emplace(
          {config_.kernels.at(reply.kernel).spec, test_case.op->name},
          reply.outcome.finding.message);
      return;
    }
    result_.keyed_notes.insert(reply.outcome.notes.begin(), reply.outcome.notes.end());
    if (reply.outcome.summary.has_warning) {
      const std::string subject = test_case.op->name + ": " + config_.kernels.at(reply.kernel).spec;
      result_.keyed_notes.try_emplace(
          subject,
          fmt::format("{} disagrees on special values, as in: {}", subject, to_string(test_case)));
    }
    if (reply.outcome.is_new_failure())
      result_.failing_cases.add(reply.kernel, test_case, reply.outcome,
                                [&] { return history.up_to(config_, batch, reply.position); });
  }

  void add_records(Job& job) {
    const SharedResults& shared_results = job.supervisor.shared_results();
    const Batch& batch = *job.batch;
    const std::size_t count = job.supervisor.has_sound_records() ? shared_results.count.load() : 0;
    std::optional<std::uint64_t> counted;
    if (!batch.done_with_first.empty()) counted = batch.first;
    for (const Record& record : std::span(shared_results.records).first(count)) {
      if (result_.tally.add(record, config_.streams[batch.stream].source) &&
          counted != record.position) {
        result_.tally.add_case(record);
        counted = record.position;
      }
    }
  }

  void add_death(Batch batch, WorkerDeath death, const History& history) {
    const History before = history.up_to(config_, batch, death.position);
    const CaseStream& stream = config_.streams[batch.stream];
    if (death.position != batch.first) batch.done_with_first.clear();
    batch.count -= (death.position - batch.first) / stream.step;
    batch.first = death.position;
    if (death.phase == Phase::Idle && death.kernel < 0) {
      throw UsageError("a worker could not start: " + death.outcome.finding.message);
    }

    const bool in_kernel = death.phase == Phase::Running || death.phase == Phase::Checking;
    const std::optional<Case> test_case = stream.at(death.position);
    if (test_case && in_kernel) {
      const Record record{death.position, test_case->op, coverage_key_of(*test_case), death.kernel,
                          death.outcome.summary};
      if (result_.tally.add(record, stream.source) && batch.done_with_first.empty()) {
        result_.tally.add_case(record);
      }
      batch.done_with_first.push_back(death.kernel);
      if (death.outcome.hit_limit) count_limit_hit(death.kernel, test_case->op);
    } else if (death.kernel >= 0) {
      // The case runs again in a fresh worker, so a real fault of the oracle would show again.
      death.outcome.finding.message =
          "its process was lost after it returned, so it may corrupt memory: " +
          death.outcome.finding.message;
    } else {
      batch.first += stream.step;
      batch.done_with_first.clear();
      --batch.count;
    }
    if (test_case && death.outcome.is_new_failure())
      result_.failing_cases.add(death.kernel, *test_case, death.outcome,
                                [&] { return History(before); });
    if (batch.count > 0) scheduler_.put_back(std::move(batch));
  }

  void count_limit_hit(int kernel, const Op* op) {
    if (++limit_hits_[{kernel, op}] != kMostLimitHits) return;
    scheduler_.retire(kernel, op);
    result_.notes.push_back(
        fmt::format("{}: {} got no more cases after {} hangs or runaway allocations", op->name,
                    config_.kernels[kernel].spec, kMostLimitHits));
  }

  const SearchConfig& config_;
  const SearchLimits& limits_;
  Scheduler scheduler_;
  std::deque<Job> jobs_;
  SearchResult result_;
  Clock::time_point last_required_work_;
  std::map<std::pair<int, const Op*>, int> limit_hits_;
};

}  // namespace

SearchResult search(const SearchConfig& config, const SearchLimits& limits,
                    const std::function<void(const SearchResult&)>& on_tick) {
  return Search(config, limits).run(on_tick);
}

}  // namespace assay::fuzz
