#include "system/memory_limits.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "system/cgroup.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

rlim_t limit_of(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace

std::int64_t physical_memory_bytes() {
  const std::int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(physical, cgroup_memory_bytes().value_or(physical));
}

std::int64_t available_memory_bytes() {
  std::ifstream file("/proc/meminfo");
  for (std::string word; file >> word && word != "MemAvailable:";) {
  }
  std::int64_t kibibytes = 0;
  return file >> kibibytes ? std::min(kibibytes << 10, physical_memory_bytes())
                           : physical_memory_bytes();
}

std::optional<std::int64_t> mapping_limit_bytes() {
  const rlim_t least = std::min(limit_of(RLIMIT_AS), limit_of(RLIMIT_FSIZE));
  return least == RLIM_INFINITY ? std::nullopt : std::optional<std::int64_t>(least);
}

void check_process_limits() {
  struct Need {
    int resource;
    char flag;
    rlim_t bytes;
    const char* reason;
  };
  for (const Need& need :
       {Need{RLIMIT_AS, 'v', rlim_t{4} << 30, "LibTorch, threads and guard pages take addresses"},
        Need{RLIMIT_FSIZE, 'f', rlim_t{1} << 30, "memory that processes share counts as a file"}}) {
    if (limit_of(need.resource) >= need.bytes) continue;
    throw UsageError(
        fmt::format("`ulimit -{}` allows {} MiB, and assay needs at least {} MiB, because {}. "
                    "Raise it. To limit what fuzzing uses, give --memory.",
                    need.flag, limit_of(need.resource) >> 20, need.bytes >> 20, need.reason));
  }
}

}  // namespace assay
