#include "cli/grade/jobs.hpp"

#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <list>

#include "reports/text/phrases.hpp"
#include "system/descendants.hpp"
#include "system/text.hpp"
#include "system/usage_error.hpp"

namespace assay::cli::grading {
namespace {

/// How long a run that was told to stop may take to hand in its results.
constexpr Seconds kTimeToStop{10};
constexpr Seconds kMemoryWatchPeriod{0.1};

/// One answer's run.
class Job {
 public:
  Job(const Step& step, Pair& pair, const GradeOptions& options, const std::string& build_folder)
      : step_(step), pair_(pair), child_([&](const ForkedChild::Send& send) {
          // Answers often give their extensions the same name, and would load each other's.
          setenv("TORCH_EXTENSIONS_DIR", build_folder.c_str(), 1);
          return step.run(pair, options, send);
        }) {}

  Worker& worker() { return child_.worker(); }
  void note_memory_limit() { passed_memory_limit_ = true; }

  /// Whether the run has ended. Its row is then final.
  bool try_finish(std::vector<reports::MergeInput>& runs) {
    if (!stopped_at_ && is_loading_problem()) worker().watchdog().note_progress();
    const Seconds elapsed = worker().watchdog().stalled_time();
    if (!stopped_at_ && (interrupted() || elapsed > step_.time_limit)) {
      stopped_at_ = elapsed;
      is_late_ = !interrupted();
      worker().signal_group(SIGTERM);
    }
    if (stopped_at_ && elapsed > *stopped_at_ + kTimeToStop) worker().signal_group(SIGKILL);
    std::optional<ChildResult> result = child_.try_finish();
    if (!result) return false;
    take_row(*result);
    if (result->report && (result->report->fuzz || result->report->bench)) {
      result->report->grade.reset();
      result->report->interrupted = false;
      runs.push_back({pair_.row.answer, std::move(*result->report)});
    }
    return true;
  }

 private:
  /// That has a limit of its own. For the first answers, it includes the import of torch.
  bool is_loading_problem() const {
    const std::optional<Report>& last = child_.last_report();
    return last && last->grade.value().rows.at(0).verdict == GradeVerdict::BadProblem;
  }

  void take_row(const ChildResult& result) {
    GradeRow row = result.report ? result.report->grade.value().rows.at(0) : pair_.row;
    const bool is_cut_short = result.interrupted || !result.error.empty();
    if (is_cut_short && row.verdict != GradeVerdict::Wrong) {
      if (interrupted() && !is_late_) return;
      if (row.verdict == GradeVerdict::NotRun) row.verdict = GradeVerdict::Unchecked;
      set_error(row, is_late_ ? fmt::format("no result within {}. --time-limit allows more.",
                                            reports::duration_text(step_.time_limit.count()))
                     : result.error.empty() ? "its run was stopped by a signal"
                                            : result.error);
    }
    if (passed_memory_limit_) {
      const std::string cause =
          fmt::format("it was stopped when it held over {:.1f} GiB of memory. --memory allows more",
                      static_cast<double>(step_.memory_limit) / 0x1p30);
      if (row.verdict != GradeVerdict::Wrong) set_error(row, cause + ".");
      if (row.verdict == GradeVerdict::Wrong) row.note = "memory: " + cause;
    }
    pair_.row = std::move(row);
  }

  const Step& step_;
  Pair& pair_;
  ForkedChild child_;
  std::optional<Seconds> stopped_at_;
  bool is_late_ = false;
  bool passed_memory_limit_ = false;
};

/// A search watches the memory of a kernel's calls, but nothing else watches that of an import.
void kill_memory_hogs(std::int64_t limit, std::list<Job>& jobs) {
  const std::map<pid_t, Descendant> processes = descendants();
  for (const auto& [id, process] : processes) {
    const ResidentBytes held = resident_bytes_of(id);
    if (held.all - held.shared <= limit) continue;
    // An interpreter descends from no job, but it joins the group of a process that does.
    for (auto above = processes.find(process.group); above != processes.end();
         above = processes.find(above->second.parent)) {
      for (Job& job : jobs) {
        if (job.worker().signal_member(above->first, 0)) job.note_memory_limit();
      }
    }
    kill(id, SIGKILL);
  }
}

}  // namespace

BuildFolder::BuildFolder() {
  std::string path = std::filesystem::temp_directory_path() / "assay-grade-XXXXXX";
  if (mkdtemp(path.data()) == nullptr)
    throw UsageError(fmt::format("cannot create '{}': {}", path, std::strerror(errno)));
  path_ = path;
}

BuildFolder::~BuildFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path BuildFolder::of(const Pair& pair) const {
  return path_ / fmt::format("{:016x}", stable_hash(pair.row.answer_file));
}

std::vector<reports::MergeInput> run_step(const Step& step, const std::vector<Pair*>& pairs,
                                          const GradeOptions& options,
                                          WarmInterpreters& interpreters,
                                          const BuildFolder& builds) {
  std::vector<reports::MergeInput> runs;
  std::list<Job> jobs;
  ProgressLine progress;
  Clock::time_point last_watch = Clock::now();
  for (auto next = pairs.begin(); !jobs.empty() || (next != pairs.end() && !interrupted());) {
    for (; next != pairs.end() && std::ssize(jobs) < step.jobs && !interrupted(); ++next)
      jobs.emplace_back(step, **next, options, builds.of(**next));
    std::vector<const Worker*> workers;
    for (Job& job : jobs) workers.push_back(&job.worker());
    wait_for_any(workers, 4 * kWatchPeriod);
    jobs.remove_if([&](Job& job) { return job.try_finish(runs); });
    if (Clock::now() - last_watch > kMemoryWatchPeriod) {
      kill_memory_hogs(step.memory_limit, jobs);
      interpreters.drop_output();
      last_watch = Clock::now();
    }
    progress.show(fmt::format("{}: {} of {} answers done", step.name,
                              next - pairs.begin() - std::ssize(jobs), pairs.size()));
  }
  // Jobs end in any order.
  std::ranges::stable_sort(runs, [](const auto& left, const auto& right) {
    return strverscmp(left.file.c_str(), right.file.c_str()) < 0;
  });
  return runs;
}

}  // namespace assay::cli::grading
