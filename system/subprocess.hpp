#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace assay {

/// A program to start.
struct Subprocess {
  std::vector<std::string> words;  ///< The program, which is searched on PATH, and its arguments.
  std::string folder;              ///< To run it in. Empty means this process's.
  /// Environment variables to set in the new process, unless they are already set.
  std::vector<std::pair<std::string, std::string>> default_variables;
  std::vector<std::pair<std::string, std::string>> variables;  ///< These are always set.
  std::vector<std::string> removed_variables;
  /// Pairs of a descriptor in this process and its number in the new one. Apart from these, only
  /// stdin, stdout and stderr are inherited.
  std::vector<std::pair<int, int>> descriptors;
};

/// Starts it, and gives its process id. `before_exec` runs in the new process. Throws UsageError.
pid_t start_subprocess(const Subprocess& subprocess, const std::function<void()>& before_exec = {});

/// Waits for a child process to end, and gives its status as waitpid does.
int wait_for_exit(pid_t process);

}  // namespace assay
