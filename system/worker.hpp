#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "system/channel.hpp"
#include "system/subprocess.hpp"
#include "system/watchdog.hpp"

namespace assay {

/// Where a worker that was started as a program finds its channel.
inline constexpr int kWorkerDescriptor = 3;

inline constexpr std::chrono::minutes kLongestSetUp{10};

/// The result of waiting for a worker.
struct WorkerEvent {
  enum class Kind { Message, Died, TimedOut };

  Kind kind;
  std::string text;  ///< The message, or how it died, such as "killed by SIGSEGV".
};

/// A process that runs code which may crash, hang or print. It dies with its parent, and its own
/// children are killed when it is stopped.
///
/// Thread pools do not survive a fork, so a process that forks workers must never itself run a
/// kernel or a LibTorch op.
class Worker {
 public:
  using OutputSink = std::function<void(std::string_view)>;

  /// Forks, and runs `main` in the new process, which exits when that returns. With `console`, the
  /// worker keeps stdin, and all that it prints is passed there while the parent waits for it.
  explicit Worker(const std::function<void(const Channel&)>& main, OutputSink console = {});
  /// Starts a program. Throws UsageError if that fails.
  explicit Worker(Subprocess program);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Sends a request and restarts the watchdog. If the worker is dead, the next receive says so.
  void send(std::string_view request);

  /// Waits for the next message. Nothing if `wait` passes or a signal arrives first.
  std::optional<WorkerEvent> try_receive(std::chrono::milliseconds wait);

  /// Waits for the next message. It stops the worker once the watchdog has passed `timeout`, and
  /// throws Interrupted after SIGINT or SIGTERM.
  WorkerEvent receive(Seconds timeout);

  Watchdog& watchdog() { return watchdog_; }
  const Channel& channel() const { return channel_; }
  std::int64_t resident_bytes() const;
  bool has_compiler() const;
  bool has_debugger() const;
  bool is_setting_up() const;

  /// Sends a signal to the worker and to all the processes that it has started.
  void signal_group(int signal) const;

  /// Sends a signal to `process` if that is the worker or in its group. Returns whether it did.
  bool signal_member(pid_t process, int signal) const;

  /// Kills the process if it still runs, and says how it ended, such as "killed by SIGSEGV".
  std::string stop();

  /// The last part of what the worker has printed since the previous call.
  std::string take_output();

  /// Called inside a worker: the process `helper` runs its kernels, so its memory counts too.
  static void count_memory_of(pid_t helper);
  /// Called inside a worker: its kernels may compile as they run, so they need longer timeouts.
  static void announce_compiler();
  /// Called inside a worker: it begins or ends set-up that may compile. No timeout applies to the
  /// first `longest` of that. A worker that was started as a program always gets the default.
  static void announce_set_up(bool begins, std::chrono::minutes longest = kLongestSetUp);
  /// For a worker that was started as a program, and so shares no memory with its parent:
  /// announce_set_up will call `tell`, which must inform the parent.
  static void forward_set_up_to(std::function<void(bool begins)> tell);
  /// Called in the parent, when a worker has informed it in that way.
  void note_set_up(bool begins);
  /// Called inside a worker: a person is stepping through its kernel, so no timeout applies.
  static void announce_debugger();
  /// Called inside a worker: whether it was given a console.
  static bool has_console();

 private:
  struct Notices;
  static Notices* own_notices_;

  Worker();
  /// Reads and frees new output, so that a worker which keeps printing cannot fill the memory.
  void collect_output();

  std::shared_ptr<Notices> notices_;  ///< In memory that both processes share.
  pid_t pid_ = -1;
  Channel channel_{-1};
  int workers_end_ = -1;  ///< The worker's end of the channel, open here until it has started.
  int output_ = -1;
  off_t collected_bytes_ = 0;
  std::string last_output_;
  OutputSink console_;
  Watchdog watchdog_;
};

/// Waits until one of `workers` has a message or has died, a signal arrives, or `limit` has passed.
/// Returns whether one is ready.
bool wait_for_any(std::span<const Worker* const> workers, std::chrono::milliseconds limit);

}  // namespace assay
