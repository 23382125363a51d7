#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/case/call.hpp"
#include "harness/kernels/kernel_options.hpp"
#include "harness/kernels/support.hpp"
#include "reports/model/failure_kind.hpp"

namespace assay {

/// Thrown by a kernel that chooses not to take a case. Any other exception is an error.
class Declined : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown for a fault after which the process must run no more kernels, such as a sticky CUDA
/// error. It fails the case, valid or not, and the worker is replaced.
class FatalFault : public std::runtime_error {
 public:
  FatalFault(FailureKind kind, const std::string& message)
      : std::runtime_error(message), kind_(kind) {}

  FailureKind kind() const { return kind_; }

 private:
  FailureKind kind_;
};

/// A kernel bound to one call, with all that should not be timed already done.
struct Launch {
  /// May be called any number of times. It uses the calling thread's OpenMP thread count.
  std::function<void()> run;
  /// The leading outputs of the last run, valid while this Launch lives. They are the call's own
  /// output views, unless the kernel allocates its results.
  std::function<std::vector<TensorView>()> results;
  /// Only for a kernel that runs elsewhere, as on a device or in another process, and so keeps its
  /// own time. It calls `runs`, which calls `run` on this and other Launches of the same kernel,
  /// and returns the seconds that all those runs took. Meanwhile `run` may just queue its work.
  std::function<double(const std::function<void()>& runs)> time = nullptr;
  /// Lines that `assay replay` shows under the results. It may run the kernel again.
  std::function<std::string()> explain = nullptr;
};

/// Anything that computes ops: assay's kernels, LibTorch, or a user's.
class Kernel {
 public:
  Kernel(std::string spec, bool is_own) : spec_(std::move(spec)), is_own_(is_own) {}
  virtual ~Kernel() = default;

  /// The SPEC that loads this kernel and no other.
  const std::string& spec() const { return spec_; }

  /// assay's own kernels promise more: every output in full, and the same bits on every run.
  bool is_own() const { return is_own_; }

  /// Its times are then compared only with those of other GPU kernels.
  virtual bool is_on_gpu() const { return false; }

  /// It runs so slowly that it needs longer timeouts, and fewer cases where it shares the time.
  virtual bool is_simulated() const { return false; }

  /// The reference stands in for the oracle in places, where it must not be held to itself.
  virtual bool is_reference() const { return false; }

  /// Whether it computes this backward op by a forward pass of its own and autograd.
  virtual bool differentiates(const OpDefinition& /*op*/) const { return false; }

  /// Nothing if the kernel lacks the op.
  virtual std::optional<Support> support(const OpDefinition& op) const = 0;

  /// `call` and its case must outlive the Launch. Some kernels select process-wide state here, such
  /// as a CPU target, which each `run` selects again if need be.
  virtual Launch prepare(const Call& call) = 0;

 private:
  std::string spec_;
  bool is_own_;
};

using Kernels = std::vector<std::unique_ptr<Kernel>>;

struct KernelForm {
  std::string_view syntax;
  std::string_view meaning;
};

/// The forms that a SPEC can take.
std::vector<KernelForm> kernel_forms();

/// The SPECs of all of assay's own kernels. The simulator stands in for a GPU that is missing.
std::vector<std::string> own_kernel_specs();

/// False for a SPEC that refuses to be loaded for timing.
bool can_be_timed(std::string_view spec);

/// The kernels that the SPECs name, each once. This runs users' code, so call it in a worker.
/// Throws UsageError.
Kernels load_kernels(const std::vector<std::string>& specs, const KernelOptions& options = {});

/// Starts the interpreters of Python kernels. Workers that are forked while the result lives share
/// them, and so load at once. Throws UsageError.
std::vector<std::shared_ptr<void>> start_kernel_hosts(const std::vector<std::string>& specs,
                                                      const KernelOptions& options);

}  // namespace assay
