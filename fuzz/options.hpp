#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/generate/cases.hpp"
#include "fuzz/run/case_runner.hpp"
#include "harness/bounds/allowances.hpp"
#include "harness/registry.hpp"

namespace assay::fuzz {

/// The options that fuzzing and replaying share: which kernels run, and how they are judged.
struct JudgingOptions {
  const Registry* registry = nullptr;
  std::vector<std::string> kernels;  ///< Empty means the reference and every CPU target.
  KernelOptions kernel_options;
  Allowances allowances;
  BitChecks same_bits;
  std::string where;
  std::vector<std::string> known_files;
  std::optional<double> timeout;
  std::optional<std::int64_t> memory_budget;
  std::string program = "assay";  ///< The program's name in replay commands.
};

struct FuzzOptions {
  JudgingOptions judging;
  std::vector<std::string> ops;  ///< Empty means all.
  std::vector<DType> dtypes;     ///< Empty means all.
  /// The search ends at whichever comes first. At least one must be set.
  std::optional<double> seconds;
  std::optional<std::uint64_t> cases_per_op;
  std::uint64_t seed = 0;
  Tier tier = Tier::Default;
  int jobs = 1;
  int shard = 1;  ///< From 1 to `shards`.
  int shards = 1;
  bool fail_fast = false;
  bool invalid = false;
  std::string corpus;
  double min_judged = 0.1;  ///< The share of a kernel's cases that must get a real verdict.
  /// Called many times a second with a line such as "1200 cases, 0 failing".
  std::function<void(const std::string&)> on_progress = [](const std::string&) {};
  /// Called with the SPEC of each kernel that `--interpret` applies to, and is not to be timed.
  std::function<void(const std::string&)> on_interpreted = [](const std::string&) {};
};

}  // namespace assay::fuzz
