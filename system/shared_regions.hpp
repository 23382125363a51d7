#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

// The memory of this process that another one can map, for a kernel that runs there.
namespace assay {

struct SharedRegion {
  std::byte* begin = nullptr;
  std::int64_t bytes = 0;
  std::string path;                  ///< Of the file behind it.
  std::int64_t file_offset = 0;      ///< Where it starts in that file.
  std::int64_t guard_bytes = 0;      ///< The size of the guard on each side.
  std::int64_t read_only_bytes = 0;  ///< Kernels must not write this many leading bytes.
  std::uint64_t id = 0;              ///< Set by add_shared_region. Ids are never reused.
};

void add_shared_region(SharedRegion region);

/// Does nothing unless a region starts at `begin`.
void remove_shared_region(const void* begin);

/// The region that holds `address` or ends at it, or null.
const SharedRegion* find_shared_region(const void* address);

/// Makes shared regions of the guarded buffers that are mapped from now on. They are private
/// otherwise, which is faster and allows huge pages. Throws UsageError.
void share_guarded_buffers();

/// Opens the middle of a guarded buffer's mapping for reading and writing. False on an error.
bool open_between_guards(std::byte* begin, std::int64_t bytes, std::int64_t guard_bytes);

}  // namespace assay
