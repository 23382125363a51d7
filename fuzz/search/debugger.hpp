#pragma once

#include <sys/types.h>

namespace assay::fuzz {

/// A gdb that has the terminal, and attaches to a process. Ctrl-C is gdb's while this lives.
class Debugger {
 public:
  /// Throws UsageError if gdb cannot be started.
  explicit Debugger(pid_t process);
  Debugger(const Debugger&) = delete;
  Debugger& operator=(const Debugger&) = delete;
  /// Waits until the user leaves gdb.
  ~Debugger();

  bool has_ended() const;

 private:
  pid_t gdb_;
};

}  // namespace assay::fuzz
