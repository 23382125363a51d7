#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>

namespace assay {

struct Descendant {
  pid_t parent = 0;
  pid_t group = 0;
};

/// The children of this process, theirs, and so on, by their ids.
std::map<pid_t, Descendant> descendants();

struct ResidentBytes {
  std::int64_t all = 0;
  std::int64_t shared = 0;  ///< Mapped files and shared memory.
};

/// Zeros if the process has ended.
ResidentBytes resident_bytes_of(pid_t process);

}  // namespace assay
