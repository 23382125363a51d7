#pragma once

#include <string>
#include <vector>

#include "harness/op/op_set.hpp"

namespace assay::bench {

/// What reports say of a workload. Its name is unique in its suite.
struct WorkloadInfo {
  std::string name, family, op, dtype, case_text;
};

struct Workload {
  WorkloadInfo info;
  Case test_case;
};

/// An empty list means no restriction.
struct WorkloadFilter {
  std::vector<std::string> ops;
  std::vector<DType> dtypes;
  std::vector<std::string> name_parts;  ///< The name or the family must contain one.

  bool passes(const WorkloadInfo& workload) const;
};

inline constexpr std::string_view kGpuSuite = "gpu";

bool is_built_in_suite(const std::string& suite);

/// "quick", "nightly", "gpu", or the path of a file of case strings. Throws UsageError.
std::vector<Workload> load_suite(const std::string& suite, const OpSet& ops);

/// The workloads of a suite that pass the filter. Throws UsageError if there are none.
std::vector<Workload> select_workloads(const std::string& suite, const WorkloadFilter& filter,
                                       const OpSet& ops);

}  // namespace assay::bench
