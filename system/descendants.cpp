#include "system/descendants.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

namespace assay {

std::map<pid_t, Descendant> descendants() {
  std::multimap<pid_t, std::pair<pid_t, Descendant>> by_parent;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", unreadable)) {
    const auto id = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    std::string line;
    if (id <= 0 || !std::getline(std::ifstream(entry.path() / "stat"), line)) continue;
    // The name comes before these, and may hold spaces and brackets.
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    char state = 0;
    Descendant process;
    if (fields >> state >> process.parent >> process.group)
      by_parent.insert({process.parent, {id, process}});
  }
  std::map<pid_t, Descendant> found;
  for (std::vector<pid_t> parents{getpid()}; !parents.empty();) {
    const auto [first, last] = by_parent.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      if (found.insert(child->second).second) parents.push_back(child->second.first);
    }
  }
  return found;
}

ResidentBytes resident_bytes_of(pid_t process) {
  std::int64_t mapped = 0, resident = 0, shared = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> mapped >> resident >> shared;
  return {resident * sysconf(_SC_PAGESIZE), shared * sysconf(_SC_PAGESIZE)};
}

}  // namespace assay
