#pragma once

#include "harness/kernel/kernel.hpp"

namespace assay {

class OpSet;

/// What a back end is asked to load.
struct LoadRequest {
  std::string_view target;  ///< What follows the first colon of the SPEC.
  const KernelOptions& options;
  const OpSet& ops;
};

/// A known-failure list that is built into the program.
struct ShippedList {
  std::string_view name;
  std::string_view text;
};

/// One way to run kernels, and the form of the SPECs that name them. Each kernel that it loads
/// says which ops it has. The members after `load` are optional.
struct Backend {
  std::string_view syntax;  ///< Such as "plugin:LIB.so".
  std::string_view meaning;
  /// Runs in a worker. Throws UsageError.
  std::function<Kernels(const LoadRequest&)> load;

  /// Runs in the main process, and starts a process that the workers forked later can share.
  std::function<std::shared_ptr<void>(const LoadRequest&)> start_host;
  /// The command-line flags that reproduce `options` for this back end, each after a space.
  std::function<std::string(const KernelOptions& options)> loading_flags;
  /// A note for the report of a run in which its kernels were fuzzed.
  std::function<std::string()> describe_run;
  ShippedList known_failures;
  bool takes_path = false;  ///< The target starts with the path of a user's file.
  /// Its kernels cannot be timed, and run so slowly that they need longer timeouts and fewer cases.
  bool is_simulated = false;
  /// It has those ops of the catalogue that `--op` names, or that the run's other kernels have.
  bool runs_references = false;
};

/// The back ends of one run, and the kernels that are used when the user names none.
class BackendSet {
 public:
  void add(Backend backend) { backends_.push_back(std::move(backend)); }
  const std::vector<Backend>& all() const { return backends_; }

  /// Null if `spec` matches no back end's syntax.
  const Backend* try_find(std::string_view spec) const;
  /// Throws UsageError, with a suggestion, if `spec` matches no back end's syntax.
  const Backend& find(std::string_view spec) const;

  /// The kernels that the SPECs name, each once. This runs users' code, so call it in a worker.
  /// Throws UsageError.
  Kernels load(const std::vector<std::string>& specs, const KernelOptions& options,
               const OpSet& ops) const;
  /// Adds those that are not among `kernels` yet.
  void load_more(const std::vector<std::string>& specs, KernelOptions options, const OpSet& ops,
                 Kernels& kernels) const;

  /// Workers that are forked while the result lives load these kernels faster. Throws UsageError.
  std::vector<std::shared_ptr<void>> start_hosts(const std::vector<std::string>& specs,
                                                 const KernelOptions& options,
                                                 const OpSet& ops) const;

  /// The SPECs of all of assay's own kernels.
  std::function<std::vector<std::string>()> own_specs;
  /// The SPEC of assay's fastest CPU kernels.
  std::string tuned_spec;
  /// The kernels that benchmarks add to those under test. Speed-ups are measured against the first.
  std::vector<std::string> peers;
  std::vector<std::string> gpu_peers;
  std::vector<std::string> declared_peers;  ///< More, for declared ops.
  /// The GB/s, read plus written, of a copy on the GPU that moves `bytes` in all.
  std::function<double(std::int64_t bytes)> measure_gpu_copy;
  /// The seconds of a kernel on the GPU that does nothing.
  std::function<double()> measure_gpu_launch;

 private:
  std::vector<Backend> backends_;
};

/// For a run that names no kernel. Throws UsageError if it is about declared ops.
void require_own_kernels(const KernelOptions& options, const OpSet& ops);

}  // namespace assay
