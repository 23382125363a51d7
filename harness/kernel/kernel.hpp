#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/case/call.hpp"
#include "harness/kernel/kernel_options.hpp"
#include "harness/kernel/support.hpp"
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

/// A kernel bound to one call. All set-up that should not be timed is already done.
struct PreparedCall {
  /// May be called any number of times. It uses the calling thread's OpenMP thread count.
  std::function<void()> run;
  /// The leading outputs of the last run, valid while this PreparedCall lives. They are the call's
  /// own output views, unless the kernel allocates its results.
  std::function<std::vector<TensorView>()> results;
  /// Set only by a kernel that measures its own time, because it runs on a device or in another
  /// process. `time` calls `runs`, which calls `run` on PreparedCalls of this kernel, and returns
  /// the total seconds of those calls. Inside `time`, `run` may only queue its work.
  std::function<double(const std::function<void()>& runs)> time = nullptr;
  /// Lines that `assay replay` shows under the results. It may run the kernel again.
  std::function<std::string()> explain = nullptr;
  /// Set only by a kernel whose calls cannot be overlapped from this process's threads. It does
  /// what `run` does, while it repeats the call that `other_run` makes.
  std::function<void(const std::function<void()>& other_run)> run_beside = nullptr;
  /// Set only by a kernel whose timed calls work on lasting copies of the operands. It makes the
  /// next timed call of that kernel start from the operands' present values.
  std::function<void()> refresh = nullptr;
  /// Set only by a kernel that is timed by a GPU's events. True if its calls cannot be queued in
  /// full before they start, so that `time` also counts the GPU's waits for the host.
  std::function<bool()> waits_for_host = nullptr;
};

/// Python code that calls a user's kernel, for a regression test that needs no assay.
struct PythonCall {
  std::string set_up;  ///< Runs once.
  /// They set the list `results`, from the dict `inputs` and the list `outputs`.
  std::string statements;
  bool uses_numpy = false;              ///< The operands are NumPy arrays, and not torch tensors.
  std::shared_ptr<const Call> forward;  ///< Its inputs are needed too. May be null.
  std::string device;                   ///< The operands' torch device. Empty means the CPU.
};

/// The device of `--device`, on which a kernel gets copies of its operands.
struct TorchDevice {
  std::string description;  ///< Such as "cuda:0 (NVIDIA H100)".
  /// The GB/s, read plus written, of a copy there that moves `bytes` in all. It is timed as the
  /// kernel is.
  std::function<double(std::int64_t bytes)> measure_copy;
  /// From now on the kernel is timed as CUDA plug-ins are, and not by the host's clock. Throws if
  /// the device is not their GPU.
  std::function<void()> time_by_events;
};

/// Triton's interpreter, as one kernel runs in it. It cannot tell which autotune config a GPU would
/// choose, so each gets a call of its own.
struct Interpreter {
  std::string description;  ///< Such as "the interpreter of Triton 3.9.0".
  int next_config = 0;
  // Of the last call:
  int configs = 1;
  std::string config;  ///< Such as "the autotune config BLOCK=64". Empty if there was no choice.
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

  /// A GPU kernel's times are compared only with those of other GPU kernels.
  virtual bool is_on_gpu() const { return torch_device() != nullptr; }

  /// Null unless `--device` applies to this kernel.
  virtual const TorchDevice* torch_device() const { return nullptr; }

  /// Null unless the kernel runs in Triton's interpreter.
  virtual Interpreter* interpreter() { return nullptr; }

  /// The reference kernel sometimes serves as the oracle, and must not be compared with itself.
  virtual bool is_reference() const { return false; }

  /// Whether it computes this backward op by a forward pass of its own and autograd.
  virtual bool differentiates(const Op& /*op*/) const { return false; }

  /// The code that it has loaded so far in another process, apart from installed libraries.
  virtual std::vector<std::string> files_loaded_elsewhere() { return {}; }

  /// The process that its code runs in, if that is not this one.
  virtual std::optional<int> other_process() const { return std::nullopt; }

  /// Nothing for a kernel that is not a user's, or that Python cannot call like this.
  virtual std::optional<PythonCall> python_call(const Call&) { return std::nullopt; }

  /// Nothing if the kernel lacks the op.
  virtual std::optional<Support> support(const Op& op) const = 0;

  /// `call` and its case must outlive the PreparedCall. Some kernels select process-wide state
  /// here, such as a CPU target, which each `run` selects again if need be.
  virtual PreparedCall prepare(const Call& call) = 0;

 private:
  std::string spec_;
  bool is_own_;
};

/// A list of just this kernel.
inline std::vector<std::unique_ptr<Kernel>> single_kernel(std::unique_ptr<Kernel> kernel) {
  std::vector<std::unique_ptr<Kernel>> kernels;
  kernels.push_back(std::move(kernel));
  return kernels;
}

using Kernels = std::vector<std::unique_ptr<Kernel>>;

}  // namespace assay
