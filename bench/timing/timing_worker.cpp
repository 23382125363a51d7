#include "bench/timing/timing_worker.hpp"

#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "bench/suite.hpp"
#include "bench/timing/loaded_row.hpp"
#include "system/float_mode.hpp"
#include "system/usage_error.hpp"
#include "system/worker.hpp"

namespace assay::bench {
namespace {

/// Pins the calling thread to one CPU while this object lives. CPU -1 means no pinning.
class PinnedThread {
 public:
  explicit PinnedThread(int cpu) {
    if (cpu < 0 || sched_getaffinity(0, sizeof allowed_, &allowed_) != 0) return;
    cpu_set_t only{};
    CPU_SET(cpu, &only);
    pinned_ = sched_setaffinity(0, sizeof only, &only) == 0;
  }
  PinnedThread(const PinnedThread&) = delete;
  PinnedThread& operator=(const PinnedThread&) = delete;
  ~PinnedThread() {
    if (pinned_) sched_setaffinity(0, sizeof allowed_, &allowed_);
  }

 private:
  cpu_set_t allowed_{};
  bool pinned_ = false;
};

/// By default malloc hands large blocks back to the system, and a kernel that allocates its results
/// would be timed on page faults.
void keep_allocations_warm() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

std::set<std::string> loaded_libraries() {
  std::set<std::string> paths;
  const auto add = [](dl_phdr_info* library, std::size_t, void* found) {
    std::error_code missing;
    const std::filesystem::path path = std::filesystem::canonical(library->dlpi_name, missing);
    if (!missing) static_cast<std::set<std::string>*>(found)->insert(path);
    return 0;
  };
  dl_iterate_phdr(add, &paths);
  return paths;
}

class Server {
 public:
  Server(const Registry& registry, const Definer& define) : registry_(registry), define_(define) {}

  Reply answer(const Request& request) {
    // One kernel's mode must not change the results or the speed of the next.
    const SavedFloatMode mode;
    const std::string& action = request.action;
    if (action == "start") return start(request);
    if (action == "workloads") return list_workloads(request.suite);
    if (action == "code") return list_code();
    if (action == "load") {
      row_.emplace(request, registry_.ops, allowances_, known_, where_);
      return {};
    }
    if (action == "fill") return {.traffic = row_.value().fill()};
    if (action == "time") {
      const PinnedThread pin(request.cpu);
      return row_.value().time(*kernels_.at(request.kernel), request.threads, request.burst);
    }
    if (action == "swap") {
      row_.value().swap();
      return {};
    }
    if (action == "tighten") {
      row_.value().tighten();
      return {};
    }
    if (action == "run") return row_.value().run(*kernels_.at(request.kernel), request.threads);
    if (action == "judge") return row_.value().judge(*kernels_.at(request.kernel));
    if (action == "rerun") return row_.value().rerun(*kernels_.at(request.kernel), request.threads);
    if (action == "unseen")
      return row_.value().time_unseen_values(*kernels_.at(request.kernel), request.threads);
    if (action == "ceiling") return {.gigabytes_per_second = row_.value().ceiling(request.threads)};
    if (action == "gpu-copy") return measure_gpu();
    throw UsageError("this assay does not know the timing request '" + action + "'");
  }

 private:
  Reply start(const Request& request) {
    if (request.version != kProtocolVersion) {
      throw UsageError("this assay speaks version " + std::to_string(kProtocolVersion) +
                       " of the timing protocol, not " + std::to_string(request.version));
    }
    if (request.takes_notices) {
      Worker::forward_set_up_to([](bool begins) {
        Channel(kWorkerDescriptor).send(encode(Reply{.is_notice = true, .is_setting_up = begins}));
      });
    }
    KernelOptions options = request.kernel_options;
    define_(options);
    allowances_ = request.allowances;
    where_ = Where(request.where);
    known_ = load_known_failures(request.known_files, registry_);
    options.timed = true;
    kernels_ = registry_.backends.load(request.kernels, options, registry_.ops);
    const auto has_declared_op = [&](const auto& kernel) {
      // assay's own kernels are timed without Python, unless such a peer is asked for.
      const bool is_users = registry_.backends.find(kernel->spec()).takes_path;
      return std::ranges::any_of(registry_.ops.all(), [&](const Op* op) {
        return (is_users ? op->has_signature : op->is_declared) && kernel->support(*op);
      });
    };
    if (std::ranges::any_of(kernels_, has_declared_op))
      registry_.backends.load_more(request.declared_peers, options, registry_.ops, kernels_);
    const std::size_t first_peer = kernels_.size();
    registry_.backends.load_more(request.peers, options, registry_.ops, kernels_);
    const std::size_t end_of_peers = kernels_.size();

    Reply reply{.process_id = getpid()};
    reply.is_timed_by_events = choose_gpu_clock(options);
    if (reply.is_timed_by_events)
      registry_.backends.load_more(request.gpu_peers, {}, registry_.ops, kernels_);
    for (const auto& kernel : kernels_) {
      KernelInfo& info = reply.kernels.emplace_back(KernelInfo{kernel->spec()});
      info.on_gpu = kernel->is_on_gpu();
      info.is_peer = reply.kernels.size() > first_peer && reply.kernels.size() <= end_of_peers;
      if (const TorchDevice* const device = kernel->torch_device())
        info.device = device->description;
      for (const Op* op : registry_.ops.all()) {
        if (kernel->support(*op)) info.ops.push_back(op->name);
      }
    }
    return reply;
  }

  /// All kernels on the GPU share one clock. It is the host's if all are there by `--device`.
  /// Returns whether it is that of CUDA's events.
  bool choose_gpu_clock(const KernelOptions& options) {
    const bool uses_events = std::ranges::any_of(kernels_, [&](const auto& kernel) {
      return options.device.empty() ? kernel->is_on_gpu() : leaves_results_on_gpu(*kernel);
    });
    for (const auto& kernel : kernels_) {
      const TorchDevice* const device = kernel->torch_device();
      if (device == nullptr) continue;
      if (uses_events) {
        device->time_by_events();
      } else if (device_ == nullptr) {
        device_ = device;
      }
    }
    return uses_events;
  }

  Reply measure_gpu() {
    const BackendSet& backends = registry_.backends;
    Reply reply{.gigabytes_per_second = row_.value().gpu_ceiling(
                    device_ != nullptr ? device_->measure_copy : backends.measure_gpu_copy)};
    // torch has no empty kernel, so the copy of one byte stands for it.
    constexpr std::int64_t kMovedBytes = 2;
    reply.launch_seconds = device_ != nullptr
                               ? 1e-9 * kMovedBytes / device_->measure_copy(kMovedBytes)
                               : backends.measure_gpu_launch();
    return reply;
  }

  Reply list_code() const {
    Reply reply;
    std::ranges::set_difference(loaded_libraries(), own_libraries_,
                                std::back_inserter(reply.files));
    for (const auto& kernel : kernels_)
      std::ranges::move(kernel->files_loaded_elsewhere(), std::back_inserter(reply.files));
    return reply;
  }

  Reply list_workloads(const std::string& suite) const {
    Reply reply;
    for (const Workload& workload : load_suite(suite, registry_.ops))
      reply.workloads.push_back(workload.info);
    return reply;
  }

  const Registry& registry_;
  const Definer& define_;
  Allowances allowances_;
  Where where_;
  KnownFailures known_;
  std::set<std::string> own_libraries_ = loaded_libraries();
  Kernels kernels_;
  const TorchDevice* device_ = nullptr;  ///< Set if the GPU is timed by the host's clock.
  std::optional<LoadedRow> row_;
};

}  // namespace

void serve_timing_requests(const Registry& registry, const Definer& define) {
  struct stat status{};
  if (fstat(kWorkerDescriptor, &status) != 0 || !S_ISSOCK(status.st_mode)) {
    throw UsageError("this command is only for `assay bench` and `assay gate` to start");
  }
  // A kernel's own child process would otherwise keep the socket open after a crash.
  fcntl(kWorkerDescriptor, F_SETFD, FD_CLOEXEC);
  keep_allocations_warm();

  const Channel channel(kWorkerDescriptor);
  Server server(registry, define);
  while (const std::optional<std::string> message = channel.receive()) {
    Reply reply;
    try {
      reply = server.answer(decode_request(*message));
    } catch (const std::exception& error) {
      reply.error = error.what();
    }
    if (!channel.send(encode(reply))) return;
  }
}

}  // namespace assay::bench
