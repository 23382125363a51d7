#include "system/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <string>

#include "system/cgroup.hpp"

namespace assay {
namespace {

/// The number that a file starts with, or 0.
std::int64_t read_number(const std::string& path) {
  std::int64_t number = 0;
  std::ifstream(path) >> number;
  return number;
}

}  // namespace

int available_cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  static const std::optional<int> quota = cgroup_cores();
  return std::min(cores, quota.value_or(cores));
}

std::int64_t last_level_cache_bytes() {
  // sysconf gives the whole socket's cache on AMD, of which one core can use only a part.
  std::int64_t kibibytes = 0;
  for (int index = 0; index < 5; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    kibibytes = std::max(kibibytes, read_number(folder + "/size"));
  }
  return kibibytes > 0 ? kibibytes << 10 : std::int64_t{64} << 20;
}

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace assay
