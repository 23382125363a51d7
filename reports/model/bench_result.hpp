#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reports/model/finding.hpp"

namespace assay {

/// A measured number with its confidence interval. All three are finite.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

enum class TimingStatus : std::uint8_t {
  Timed,       ///< Its output was right.
  KnownFault,  ///< Wrong in a way that a known-failure list accepts. It is timed, and marked.
  PeerFault,   ///< A peer that was not under test is wrong. No figure; the run still passes.
  Wrong,       ///< A kernel under test is wrong, crashed or hung. No figure, and exit status 1.
  Declined,    ///< It has the op but does not take this case. No figure, and no failure.
};

inline constexpr std::array<std::string_view, 5> kTimingStatusNames{
    "timed", "known-fault", "peer-fault", "wrong", "declined"};

constexpr std::string_view name_of(TimingStatus status) {
  return kTimingStatusNames.at(static_cast<std::size_t>(status));
}

/// One kernel on one row.
struct KernelTiming {
  std::string kernel;  ///< Its SPEC.
  TimingStatus status = TimingStatus::Timed;
  std::string note;                ///< Why it declined, or the reason of its known fault.
  std::optional<Finding> finding;  ///< For the three faulty statuses.
  std::string replay;              ///< A shell command that shows the finding.

  // The figures, which only Timed and KnownFault have.
  std::optional<Estimate> seconds;  ///< Median wall time of a call, with a 95% interval.
  /// LibTorch's time over this kernel's, from paired samples. Absent for `libtorch` itself.
  std::optional<Estimate> speedup;
  double gigabytes_per_second = 0;  ///< Counts only necessary bytes.
  double ceiling_share = 0;         ///< GB/s over the row's ceiling: 0.85 is 85%. May exceed 1.
  double gigaflops_per_second = 0;  ///< 0 if the row has no count of operations.
  bool is_unchecked = false;        ///< It is Declined because nothing could be proved on the row.
  /// It synchronises with the GPU, so its time also counts the GPU's waits for the host.
  bool waits_for_host = false;
};

/// The `threads` of a row that was timed on the GPU, which keeps it apart from every CPU row.
inline constexpr int kOnGpu = 0;

/// The kernels that speed-ups are measured against.
inline constexpr std::string_view kSpeedupReference = "libtorch";
inline constexpr std::string_view kGpuSpeedupReference = "libtorch:cuda";

constexpr bool is_speedup_reference(std::string_view kernel) {
  return kernel == kSpeedupReference || kernel == kGpuSpeedupReference;
}

/// One workload at one thread count. `workload` and `threads` identify it from night to night.
struct BenchRow {
  std::string workload;  ///< Such as "softmax 32x50257 f32".
  std::string family;    ///< Such as "softmax, last dim".
  std::string op;
  std::string dtype;
  std::string case_text;
  int threads = 1;
  std::int64_t necessary_bytes = 0;    ///< What one call cannot avoid reading and writing.
  std::int64_t working_set_bytes = 0;  ///< What all the rotating inputs and the outputs touch.
  /// What a plain streaming loop reached in this run, over as many bytes and with as many threads.
  double ceiling_gigabytes_per_second = 0;
  std::vector<KernelTiming> timings;  ///< The kernels that have the op, `libtorch` among them.
  std::int64_t flops = 0;     ///< The floating-point operations of one call, if its op counts them.
  double launch_seconds = 0;  ///< Of an empty launch, timed as the kernels were. 0 on the CPU.
};

/// Whether an empty launch takes over a fifth of the time, which then says little about the kernel.
inline bool is_near_launch(const BenchRow& row, const KernelTiming& timing) {
  return timing.seconds && timing.seconds->value < 5 * row.launch_seconds;
}

/// The speed-ups of one kernel over the rows of a family, at one thread count.
struct BenchSummary {
  std::string family;  ///< Empty for the whole suite.
  std::string kernel;
  int threads = 1;
  std::int64_t rows = 0;  ///< Those that have a speed-up.
  double geometric_mean = 0;
  double lowest = 0;
};

struct BenchResult {
  std::string suite;  ///< "quick", "nightly", "gpu" or a file's path.
  double seconds = 0;
  std::vector<BenchRow> rows;  ///< By thread count, then in the suite's order.
  /// Families in order, then the suite, for each thread count.
  std::vector<BenchSummary> summaries;
  std::vector<std::string> notes;      ///< What was skipped or cut short, and why.
  std::vector<std::string> lost_rows;  ///< Workloads that fit this machine, but were not timed.
};

}  // namespace assay
