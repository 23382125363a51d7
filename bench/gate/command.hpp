#pragma once

#include <string>

namespace assay::bench {

struct CommandResult {
  bool succeeded = false;
  std::string last_line;  ///< Of all that it printed.
};

/// Runs a shell command in `folder`, and with `echo` copies what it prints to stderr. An interrupt
/// ends it with all its children, and throws Interrupted.
CommandResult run_command(const std::string& command, const std::string& folder, bool echo = false);

}  // namespace assay::bench
