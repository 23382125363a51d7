#pragma once

#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "backends/python/host.hpp"
#include "harness/kernel/kernel.hpp"
#include "harness/memory/owned_tensor.hpp"
#include "system/shared_regions.hpp"

namespace assay {

/// Messages name dtypes as PyTorch and NumPy do.
DType dtype_from_python(const std::string& name);

/// The plans of the KernelBench problems among the ops that a kernel may implement.
nlohmann::json problems_in(const KernelOptions& options);

/// The host of the sessions for `path`.
std::shared_ptr<PythonHost> host_for(const std::string& path, const KernelOptions& options,
                                     PythonRole role);

enum class PythonFile : std::uint8_t { Source, TorchLibrary };

/// A worker's own Python process for one file. python/assay/worker/server.py answers its requests.
///
/// If that process dies once it is loaded, this one dies in the same way. So whoever watches the
/// worker sees a crash or a touched guard page just as for a kernel that runs inside it.
class PythonSession {
 public:
  /// This process's session for `path`. Throws UsageError if the file cannot be imported.
  static std::shared_ptr<PythonSession> of(const std::string& path, const KernelOptions& options,
                                           PythonRole role, PythonFile file = PythonFile::Source);

  PythonSession(const std::string& path, const KernelOptions& options, PythonRole role,
                PythonFile file);
  PythonSession(const PythonSession&) = delete;
  PythonSession& operator=(const PythonSession&) = delete;
  ~PythonSession();

  /// Throws Declined, or another exception with the traceback.
  nlohmann::json ask(const nlohmann::json& request);

  /// The tensors that follow a reply with "results".
  std::vector<OwnedTensor> receive_results(const nlohmann::json& reply);

  /// The JSON for a view of shared memory. Python maps the view's region on the next request.
  nlohmann::json describe(const TensorView& view);

  int process() const { return process_; }

  /// Null on the CPU.
  const TorchDevice* device() const { return device_ ? &*device_ : nullptr; }

  /// Timed calls work on lasting copies on the device, which Python renews when this number grows.
  std::uint64_t operand_version() const { return operand_version_; }
  void note_changed_operands() { ++operand_version_; }

  /// Stops the process until the next request, so that its threads cannot spin meanwhile.
  void suspend();

 private:
  struct Mapped {
    SharedRegion region;
    std::uintptr_t address_in_python = 0;
  };

  nlohmann::json exchange(const nlohmann::json& request);
  void map_new_regions();
  [[noreturn]] void die_like_python(int signal, int status) const;

  std::string path_;
  std::shared_ptr<PythonHost> host_;
  Channel channel_;
  int process_ = 0;
  std::optional<TorchDevice> device_;
  std::uint64_t operand_version_ = 0;
  bool is_loaded_ = false;
  bool is_suspended_ = false;
  std::map<std::uint64_t, Mapped> mapped_;
  /// The part of `mapped_` that Python has not been told about.
  std::vector<std::uint64_t> unmapped_;
  std::uintptr_t fault_ = 0;  ///< The address that Python's last fault was at.
  std::string faulty_place_;  ///< Not empty if that was next to an array that it had allocated.
};

}  // namespace assay
