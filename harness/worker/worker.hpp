#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "harness/worker/channel.hpp"

namespace assay {

/// A forked process that runs code which may crash, hang or print. It dies with its parent, and
/// takes its own children with it when stopped.
///
/// Thread pools do not survive a fork, so a process that starts workers must never itself run a
/// kernel or a LibTorch op.
class Worker {
 public:
  /// Runs `main` in the new process, which exits when it returns.
  explicit Worker(const std::function<void(const Channel&)>& main);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  const Channel& channel() const { return channel_; }
  std::int64_t resident_bytes() const;
  bool has_compiler() const;

  /// For the worker itself to call: another process runs its kernels, and counts as part of it.
  static void count_memory_of(pid_t helper);
  /// For the worker itself to call: its kernels may compile as they run, which takes long.
  static void announce_compiler();

  /// Kills the process if it still runs, and says how it ended, such as "killed by SIGSEGV".
  std::string stop();

  /// The end of what it has printed since the last call.
  std::string take_output() const;

 private:
  struct Notices;
  static Notices* own_notices_;

  std::shared_ptr<Notices> notices_;  ///< In memory that both processes share.
  pid_t pid_ = -1;
  Channel channel_{-1};
  int output_ = -1;
};

/// Waits until one of `workers` has a message or has died, a signal arrives, or `limit` has passed.
/// Returns whether one is ready.
bool wait_for_any(std::span<const Worker* const> workers, std::chrono::milliseconds limit);

}  // namespace assay
