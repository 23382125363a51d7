#pragma once

#include <cstdint>
#include <optional>
#include <string>

// The limits of the container or job that this process runs in, for cgroups of version 1 and 2.
// `root` stands before every path that is read.
namespace assay {

/// Its CPU quota, rounded up to whole cores.
std::optional<int> cgroup_cores(const std::string& root = "");

std::optional<std::int64_t> cgroup_memory_bytes(const std::string& root = "");

}  // namespace assay
