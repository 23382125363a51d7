#pragma once

#include <string>
#include <vector>

namespace assay {

struct CommandResult {
  bool succeeded = false;
  std::string output;      ///< Its stdout without the last line break, unless that was echoed.
  std::string last_error;  ///< The last line of its stderr, unless that was echoed.
};

/// Runs a program to its end in `folder`. With `echo`, all that it prints goes to stderr. An
/// interrupt ends it with all its children, and throws Interrupted.
CommandResult run_command(const std::vector<std::string>& words, const std::string& folder = "",
                          bool echo = false);

}  // namespace assay
