#pragma once

#include <memory>
#include <string>

#include "harness/kernel/kernel_options.hpp"
#include "system/worker.hpp"

namespace assay {

/// What a host's processes do. Each role has its own host, so that a kernel cannot reach a
/// reference.
enum class PythonRole {
  Kernel,
  Baseline,    ///< Runs references as kernels, to time or to check them.
  Definition,  ///< Describes declared ops and records their references.
};

/// An interpreter that has imported a user's file, and forks a process for each worker that asks.
/// Importing torch takes seconds, and shrinking a crash takes a new worker for every step.
class PythonHost {
 public:
  /// The host of `path` that this process has started or inherited, or else a new one.
  static std::shared_ptr<PythonHost> of(const std::string& path, const KernelOptions& options,
                                        PythonRole role);

  PythonHost(const std::string& path, const KernelOptions& options, PythonRole role);

  /// Forks a server and returns a socket to it. The server joins the caller's process group and
  /// shares its output, and its console if it has one. If the host has died, the socket's other end
  /// is closed.
  int connect() const;

  /// Why the host has died.
  std::string describe_failure();

 private:
  std::string interpreter_;
  std::optional<Worker> process_;
};

}  // namespace assay
