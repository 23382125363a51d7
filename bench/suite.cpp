#include "bench/suite.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>

#include "harness/case/case_file.hpp"
#include "harness/case/case_text.hpp"
#include "harness/op/op.hpp"
#include "system/suggestions.hpp"
#include "system/text.hpp"
#include "system/usage_error.hpp"

namespace assay::bench {
namespace {

/// The name is the op, then `shape`, then the dtype, then `detail`.
Workload make_workload(Case test_case, const std::string& family, const std::string& shape,
                       const std::string& detail) {
  const std::string dtype(name_of(test_case.dtype()));
  const std::string name = fmt::format("{} {} {}{}{}", test_case.op->name, shape, dtype,
                                       detail.empty() ? "" : " ", detail);
  return {{name, family, test_case.op->name, dtype, to_string(test_case)}, std::move(test_case)};
}

bool is_in_suite(const WorkloadRow& row, const std::string& suite) {
  if (suite == kGpuSuite) return row.gpu_rank > 0;
  return row.gpu_rank == 0 && (row.is_quick || suite != "quick");
}

std::vector<Workload> built_in_suite(const std::string& suite, const OpSet& ops) {
  std::multimap<int, Workload> by_rank;
  for (const WorkloadGroup& group : ops.workloads()) {
    for (const WorkloadRow& row : group.rows) {
      if (!is_in_suite(row, suite)) continue;
      by_rank.emplace(row.gpu_rank, make_workload(parse_case(row.case_text, ops), group.name,
                                                  row.shape, row.detail));
    }
  }
  std::vector<Workload> workloads;
  for (auto& [rank, workload] : by_rank) workloads.push_back(std::move(workload));
  return workloads;
}

std::vector<Workload> suite_from_file(const std::string& path, const OpSet& ops) {
  if (access(path.c_str(), F_OK) != 0) {
    const std::optional<std::string> meant = nearest_name(path, {"quick", "nightly", "gpu"});
    throw UsageError(fmt::format(
        "there is no file '{}'. --suite takes quick, nightly, gpu or a file of case strings.{}",
        path, meant ? " Did you mean '" + *meant + "'?" : ""));
  }
  std::vector<Workload> workloads;
  // The line and the case of each name.
  std::map<std::string, std::pair<int, std::string>> named;
  for (const auto& [line, label, test_case] : read_case_lines(path, ops)) {
    // With the paths as written, so that a row's name is the same from any folder.
    Case written = test_case;
    for (Operand& input : written.inputs) {
      if (input.values.file) input.values.file->path = input.values.file->written_path;
    }
    const std::string text = to_string(written);
    if (has_claimed_layout(test_case) || test_case.calls != Calls::Single ||
        !test_case.earlier.empty()) {
      throw UsageError(fmt::format(
          "{}: a case with negative strides, '@', calls= or ';' cannot be timed: {}", path, text));
    }
    if (test_case.expect_error) {
      throw UsageError(fmt::format("{}: a case with expect=error cannot be timed: {}", path, text));
    }
    // A checksum and not the line number, so that a row keeps its history when the file is edited.
    const Dims sizes = test_case.inputs.empty() ? Dims{} : test_case.inputs.front().sizes;
    Workload workload = make_workload(test_case, test_case.op->name, shape_text(sizes),
                                      fmt::format("#{:08x}", stable_hash(text) >> 32U));
    if (!label.empty()) workload.info.name = label;
    const auto [first, is_new] = named.try_emplace(workload.info.name, line, text);
    if (first->second.second != text) {
      throw UsageError(fmt::format("{}:{}: '{}' already names the case on line {}. Change a label.",
                                   path, line, first->first, first->second.first));
    }
    if (is_new) workloads.push_back(std::move(workload));
  }
  if (workloads.empty()) throw UsageError(path + " holds no case.");
  return workloads;
}

template <class List, class Item>
bool is_empty_or_has(const List& list, const Item& item) {
  return list.empty() || std::ranges::count(list, item) > 0;
}

}  // namespace

bool WorkloadFilter::passes(const WorkloadInfo& workload) const {
  const auto is_in_name = [&](const std::string& part) {
    return workload.name.find(part) != std::string::npos ||
           workload.family.find(part) != std::string::npos;
  };
  return is_empty_or_has(ops, workload.op) &&
         is_empty_or_has(dtypes, parse_dtype(workload.dtype)) &&
         (name_parts.empty() || std::ranges::any_of(name_parts, is_in_name));
}

bool is_built_in_suite(const std::string& suite) {
  return suite == "quick" || suite == "nightly" || suite == kGpuSuite;
}

std::vector<Workload> load_suite(const std::string& suite, const OpSet& ops) {
  return is_built_in_suite(suite) ? built_in_suite(suite, ops) : suite_from_file(suite, ops);
}

std::vector<Workload> select_workloads(const std::string& suite, const WorkloadFilter& filter,
                                       const OpSet& ops) {
  std::vector<Workload> workloads = load_suite(suite, ops);
  std::erase_if(workloads, [&](const Workload& workload) {
    const Op& op = *workload.test_case.op;
    const bool is_on_request = is_built_in_suite(suite) && op.dtypes.size() == 1 &&
                               workload.test_case.dtype() != op.dtypes.front();
    return !filter.passes(workload.info) || (is_on_request && filter.dtypes.empty());
  });
  if (workloads.empty()) {
    throw UsageError(
        fmt::format("no workload of the suite '{}' passes --op, --dtype and --workload. {}", suite,
                    suite == "quick" || suite == kGpuSuite ? "Try --suite nightly, which has more."
                                                           : "Loosen one of them."));
  }
  return workloads;
}

}  // namespace assay::bench
