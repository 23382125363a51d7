#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <variant>

#include "fuzz/search/messages.hpp"
#include "fuzz/search/shared_results.hpp"
#include "system/worker.hpp"

namespace assay::fuzz {

/// A worker that crashed, or was killed for its time or memory.
struct WorkerDeath {
  Phase phase;
  int kernel;  ///< The one that was running or ran last, or -1.
  std::uint64_t position;
  Outcome outcome;
};

/// Owns one fuzzing worker, and turns its crash, hang or memory overrun into a finding. The next
/// request starts a new worker.
class Supervisor {
 public:
  using Event = std::variant<std::monostate, Reply, WorkerDeath>;

  explicit Supervisor(const SearchConfig& config);

  void send(const Request& request);

  /// The next reply or the worker's death, or neither if the worker is still busy after `wait`.
  Event poll(std::chrono::milliseconds wait = {});

  /// Sends one case and waits. Nothing if `deadline` passes or a signal arrives first. If `repeat`
  /// is not 0, other cases run first, in case the failure depends on state that they leave behind.
  std::optional<Outcome> run_case(const Case& test_case, int kernel, Clock::time_point deadline,
                                  int repeat = 0, RunMode run_mode = RunMode::Thorough,
                                  bool with_table = false);

  /// A regression test for a failure, or an empty text if there is none before `deadline`.
  std::string write_test(const Case& test_case, int kernel, const Outcome& failed,
                         Clock::time_point deadline);

  /// Cuts the limits of time and memory to a tenth, which is enough to tell whether a case still
  /// hangs or runs away while it is being shrunk.
  void set_short_limits(bool short_limits) { short_limits_ = short_limits; }

  /// Ends the worker, so that no state from earlier requests reaches the next one.
  void restart() { worker_.reset(); }

  /// Whether the records in shared memory can be those of the last batch. A kernel can overwrite
  /// them.
  bool has_sound_records() const;

  SharedResults& shared_results() { return *shared_results_; }
  const SearchConfig& config() const { return config_; }
  const Worker* worker() const { return worker_.get(); }

 private:
  std::optional<Outcome> ask(const Request& request, Clock::time_point deadline);
  std::optional<Finding> check_limits();
  /// Makes a kernel that has passed a limit record its stack.
  void abort_kernel();
  /// `ending` says how it died, unless it is stopped for passing `limit`.
  WorkerDeath end_worker(std::optional<Finding> limit, const std::string& ending = "");

  const SearchConfig& config_;
  std::shared_ptr<SharedResults> shared_results_;
  std::unique_ptr<Worker> worker_;
  bool short_limits_ = false;
  Batch batch_;  ///< That of the last request.
  std::uint64_t last_position_ = 0;

  Clock::time_point last_check_;  ///< The limits cost system calls, so they are checked rarely.
  std::uint64_t last_heartbeat_ = 0;
  std::int64_t resident_before_ = 0;
  std::string recent_output_;
};

}  // namespace assay::fuzz
