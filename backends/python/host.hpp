#pragma once

#include <memory>
#include <string>

#include "harness/kernel/kernel_options.hpp"
#include "system/worker.hpp"

namespace assay {

/// An interpreter that has imported a user's file, and forks a process for each worker that asks.
/// Importing torch takes seconds, and shrinking a crash takes a new worker for every step.
class PythonHost {
 public:
  /// The host of `path` that this process has started or inherited, or else a new one.
  static std::shared_ptr<PythonHost> of(const std::string& path, const KernelOptions& options);

  PythonHost(const std::string& path, const KernelOptions& options);

  /// A socket to a new process, which joins the caller's process group and prints where the caller
  /// does. If the host is gone, so is the other end.
  int connect() const;

  /// Why the host is gone.
  std::string describe_failure() const;

 private:
  std::string interpreter_;
  std::optional<Worker> process_;
};

}  // namespace assay
