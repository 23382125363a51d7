#include "system/memory_limits.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace assay {

std::int64_t physical_memory_bytes() {
  const std::int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::int64_t limit = 0;
  std::ifstream("/sys/fs/cgroup/memory.max") >> limit;
  return limit > 0 ? std::min(physical, limit) : physical;
}

std::int64_t available_memory_bytes() {
  std::ifstream file("/proc/meminfo");
  for (std::string word; file >> word && word != "MemAvailable:";) {
  }
  std::int64_t kibibytes = 0;
  return file >> kibibytes ? std::min(kibibytes << 10, physical_memory_bytes())
                           : physical_memory_bytes();
}

}  // namespace assay
