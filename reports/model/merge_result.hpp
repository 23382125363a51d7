#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace assay {

/// The settings that determine a fuzz run's cases. Runs with equal scopes run the same cases.
struct FuzzScope {
  std::uint64_t seed = 0;
  std::string shard;
  std::string tier;
  bool invalid = false;
  std::string selection;  ///< Its kernels, ops and dtypes.

  bool operator==(const FuzzScope&) const = default;
};

/// One run that went into a merged report.
struct MergeSource {
  std::string file;
  std::string command;
  std::string started;
  bool interrupted = false;
  std::optional<FuzzScope> fuzz;  ///< Present if its cases were counted.
};

/// One kernel on one workload on one night.
struct NightRow {
  std::string workload;
  int threads = 1;
  std::string kernel;
  double seconds = 0;
  double speedup = 0;  ///< Over LibTorch.
};

/// What history keeps of the runs that were made together at one commit.
struct Night {
  std::string started;
  std::string commit;
  std::string cpu;
  std::string libtorch;
  std::string verdict;  ///< Such as "passed".
  std::string summary;
  std::vector<NightRow> rows;
  std::string gpu;
};

/// What `assay report` adds. The rest of its report is the latest night.
struct MergeResult {
  std::vector<MergeSource> sources;   ///< Those of the latest night.
  std::vector<std::string> problems;  ///< Missing files and shards. They give exit status 2.
  std::vector<std::string> notes;     ///< Such as that a file repeats another.
  std::vector<Night> nights;          ///< Oldest first, ending with the latest.
  /// The part of `problems` that no further input can mend, such as a kernel that could not be run.
  std::vector<std::string> lasting_problems;
};

}  // namespace assay
