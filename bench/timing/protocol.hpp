#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/suite.hpp"
#include "bench/timing/input_sets.hpp"
#include "bench/timing/stopwatch.hpp"
#include "bench/timing/traffic.hpp"
#include "harness/bounds/allowances.hpp"
#include "reports/model/finding.hpp"

// What `assay bench` and `assay gate` say to `assay timing-worker`: one JSON reply to each request,
// over a Channel. The gate talks to the workers of earlier releases, so members may be added, with
// a default that means the old behaviour, but never renamed or changed in meaning.
namespace assay::bench {

inline constexpr int kProtocolVersion = 1;
inline constexpr const char* kWorkerSubcommand = "timing-worker";

/// The comment on each member names the actions that read it.
struct Request {
  /// start:     loads the kernels. It comes first.
  /// workloads: lists a built-in suite.
  /// load:      makes a row the current one.
  /// fill:      writes its inputs.
  /// time:      times one burst.
  /// swap:      see swap_first_input_sets.
  /// run:       runs a kernel once on the first input set, over poisoned outputs.
  /// judge:     checks that run.
  /// rerun:     runs it again, over the results of another input set, and judges that.
  /// unseen:    compares its times on new and on repeated values. It changes the first input set.
  /// tighten:   fills the first input set with values on which the bounds are tight.
  /// code:      lists the files that the kernels have loaded.
  /// ceiling:   measures the filled row's bandwidth ceiling, which destroys its inputs.
  /// gpu-copy:  measures its ceiling on the GPU, and an empty launch.
  std::string action;

  int version = kProtocolVersion;           ///< start
  std::vector<std::string> kernels;         ///< start: SPECs
  std::vector<std::string> gpu_peers;       ///< start: more, if one of those is on the GPU
  std::vector<std::string> declared_peers;  ///< start: more, if one of those has a declared op
  std::vector<std::string> peers;           ///< start: more, which are not under test
  KernelOptions kernel_options;             ///< start
  std::vector<std::string> known_files;     ///< start
  Allowances allowances;                    ///< start
  std::string where;                        ///< start
  bool takes_notices = false;               ///< start: see Reply::is_notice
  std::string suite;                        ///< workloads
  std::string case_text;                    ///< load
  std::string memory;                       ///< load: the path of a SharedMemory
  MemoryLayout layout;                      ///< load
  int kernel = 0;   ///< time, run to unseen: its index in the reply to start
  int threads = 1;  ///< time, run to unseen, ceiling
  int cpu = -1;     ///< time: the one to run on, or -1 for any
  Burst burst;      ///< time
};

struct KernelInfo {
  std::string spec;
  std::vector<std::string> ops;
  bool on_gpu = false;
  std::string device;    ///< The description of its TorchDevice, if it has one.
  bool is_peer = false;  ///< Only Request::peers named it.

  bool has_op(const std::string& op) const { return std::ranges::count(ops, op) > 0; }
};

struct Reply {
  std::string error;               ///< The request failed, and no kernel is to blame.
  std::string declined;            ///< Why the kernel does not take the row.
  std::optional<Finding> finding;  ///< The kernel is wrong, or it threw.
  std::string known_reason;        ///< A known-failure list accepts the finding.
  bool is_fatal = false;           ///< After this finding the worker must be replaced.

  int process_id = 0;                   ///< start
  std::vector<KernelInfo> kernels;      ///< start
  std::vector<WorkloadInfo> workloads;  ///< workloads
  Traffic traffic;                      ///< fill
  double seconds = 0;                   ///< time: for one call
  double gigabytes_per_second = 0;      ///< ceiling, gpu-copy
  bool is_loose = false;                ///< judge: the bounds were wide enough to hide a fault.
  bool proves_nothing = false;          ///< judge: no element had a useful bound.
  std::string case_text;            ///< A finding is on this case, and not on the row's own values.
  std::vector<std::string> files;   ///< code
  bool is_timed_by_events = false;  ///< start: that is the clock of the kernels on the GPU.
  bool waits_for_host = false;      ///< time: see PreparedCall.
  double launch_seconds = 0;        ///< gpu-copy

  /// The real reply is still to come. This one only says whether set-up is going on, such as a
  /// compilation, which is no hang.
  bool is_notice = false;
  bool is_setting_up = false;
};

std::string encode(const Request& request);
std::string encode(const Reply& reply);

/// These throw UsageError on a malformed message.
Request decode_request(std::string_view message);
Reply decode_reply(std::string_view message);

}  // namespace assay::bench
