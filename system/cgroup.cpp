#include "system/cgroup.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>

namespace assay {
namespace {

/// The least positive limit that `read` finds in this process's group or in one above it.
std::optional<std::int64_t> least_limit(
    const std::string& root, const std::string& controller,
    const std::function<std::int64_t(const std::string& folder)>& read) {
  std::optional<std::int64_t> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is ID:CONTROLLERS:PATH. Version 2 lists no controllers.
  for (std::string id, names, path; std::getline(groups, id, ':') &&
                                    std::getline(groups, names, ':') &&
                                    std::getline(groups, path);) {
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos)
      continue;
    const std::string mount = root + "/sys/fs/cgroup" + (names.empty() ? "" : "/" + controller);
    for (std::filesystem::path group = path;; group = group.parent_path()) {
      const std::int64_t limit = read(mount + group.string());
      if (limit > 0) least = std::min(least.value_or(limit), limit);
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

}  // namespace

std::optional<int> cgroup_cores(const std::string& root) {
  return least_limit(root, "cpu", [](const std::string& folder) {
    std::int64_t quota = 0, period = 0;
    std::ifstream(folder + "/cpu.max") >> quota >> period;
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
    return quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
  });
}

std::optional<std::int64_t> cgroup_memory_bytes(const std::string& root) {
  return least_limit(root, "memory", [](const std::string& folder) {
    std::int64_t bytes = 0;
    std::ifstream(folder + "/memory.max") >> bytes;
    std::ifstream(folder + "/memory.limit_in_bytes") >> bytes;
    return bytes;
  });
}

}  // namespace assay
