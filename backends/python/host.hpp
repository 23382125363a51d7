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

/// Interpreters that have imported torch. While this object lives, each untimed host of their
/// Python is forked from one of them, also in the processes that this one forks.
class WarmInterpreters {
 public:
  explicit WarmInterpreters(const KernelOptions& options);
  WarmInterpreters(const WarmInterpreters&) = delete;
  WarmInterpreters& operator=(const WarmInterpreters&) = delete;
  ~WarmInterpreters();

  /// Null if such a host has to start by itself.
  static Worker* find(const KernelOptions& options, PythonRole role);

  /// That of the interpreter without the guarded allocator, which is fit for timing too.
  int socket_for_timing() const { return for_definitions_.channel().descriptor(); }
  /// For a timing worker that has inherited such a socket. All its hosts are then forked there.
  static void borrow(int socket);

  /// Frees what files have printed while they were imported.
  void drop_output();

 private:
  static WarmInterpreters* current_;

  std::string interpreter_;
  Worker for_kernels_;  ///< It has the guarded allocator, which can only be loaded at the start.
  Worker for_definitions_;
};

/// An interpreter that has imported a user's file, and forks a process for each worker that asks.
/// Importing torch takes seconds, and shrinking a crash takes a new worker for every step.
class PythonHost {
 public:
  /// The host of `path` that this process has started or inherited, or else a new one.
  static std::shared_ptr<PythonHost> of(const std::string& path, const KernelOptions& options,
                                        PythonRole role);

  PythonHost(const std::string& path, const KernelOptions& options, PythonRole role);
  PythonHost(const PythonHost&) = delete;
  PythonHost& operator=(const PythonHost&) = delete;
  ~PythonHost();

  /// Forks a server and returns a socket to it. The server joins the caller's process group and
  /// shares its output, and its console if it has one. If the host has died, the socket's other end
  /// is closed.
  int connect() const;

  /// Why the host has died.
  std::string describe_failure();

 private:
  /// False if the interpreter at the other end of the socket has died.
  bool fork_from(int warm_socket, const std::vector<std::string>& arguments);

  std::string interpreter_;
  std::optional<Worker> process_;  ///< Empty if the host was forked from `warm_`.
  Worker* warm_ = nullptr;         ///< Also null if the warm interpreter is borrowed.
  int control_ = -1;
  int keep_alive_ = -1;  ///< A forked host is killed when this is closed.
};

}  // namespace assay
