#pragma once

#include <exception>
#include <string>
#include <vector>

#include "bench/timing/protocol.hpp"
#include "system/interrupt.hpp"
#include "system/worker.hpp"

namespace assay::bench {

/// How to start a timing worker.
struct WorkerSetup {
  std::string program = "/proc/self/exe";  ///< An `assay`.
  std::string folder;                      ///< To run it in. Empty means this process's.
  std::vector<std::string> kernels;
  std::vector<std::string> gpu_peers;       ///< Loaded too, if one of `kernels` is on the GPU.
  std::vector<std::string> declared_peers;  ///< Loaded too, if one of them has a declared op.
  std::vector<std::string> peers;           ///< Those of `--peer`.
  KernelOptions kernel_options;
  std::vector<std::string> known_files;
  Allowances allowances;
  std::string where;
  double timeout_seconds = 60;  ///< For one burst of a kernel.
  /// If not -1, a socket to a warm interpreter, from which the worker forks its Python.
  int warm_socket = -1;
};

/// A running `assay timing-worker`. It is started with exec, so that each one has its own address
/// layout and can be another build of assay.
class TimingProcess {
 public:
  /// Returns at once, so that several can start side by side. Call wait_until_started next.
  explicit TimingProcess(const WorkerSetup& setup);

  /// Throws UsageError if the kernels cannot be loaded.
  void wait_until_started();

  const std::vector<KernelInfo>& kernels() const { return kernels_; }
  /// Whether that is the clock of its kernels on the GPU. Otherwise it is the host's.
  bool is_timed_by_events() const { return is_timed_by_events_; }
  bool alive() const { return alive_; }

  /// A crash or hang becomes the reply's `finding` if a kernel was running, and otherwise its
  /// `error`.
  Reply try_ask(const Request& request);

  /// Throws UsageError for a reply's error.
  Reply ask(const Request& request);

  /// Suspends it until the next request. Thread pools spin for a while after their work, which
  /// would slow another process that is being timed.
  void pause();

 private:
  Reply receive(bool runs_kernel);

  Worker worker_;
  double timeout_seconds_;
  bool wants_device_;
  std::vector<KernelInfo> kernels_;
  bool is_timed_by_events_ = false;
  bool alive_ = true;
  bool paused_ = false;
};

}  // namespace assay::bench
