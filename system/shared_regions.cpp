#include "system/shared_regions.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>

#include "system/usage_error.hpp"

namespace assay {
namespace {

struct Sharing {
  std::map<const void*, SharedRegion> regions;
  std::uint64_t last_id = 0;
  /// One sparse file holds all guarded buffers, since a case may have more operands than a process
  /// may have files.
  int file = -1;
  std::int64_t file_bytes = 0;
  std::map<std::int64_t, std::int64_t> taken;  ///< The offset and length of each buffer in it.
};

/// Never destroyed, because buffers in other static objects still call here as they end.
Sharing& sharing() {
  static auto* const state = new Sharing;
  return *state;
}

/// The first gap of this size in the file. Gaps are reused, since `ulimit -f` limits its length.
std::int64_t free_offset(std::int64_t bytes) {
  const auto& taken = sharing().taken;
  std::int64_t offset = 0;
  for (const auto& [start, length] : taken) {
    if (start - offset >= bytes) break;
    offset = start + length;
  }
  return offset;
}

}  // namespace

void add_shared_region(SharedRegion region) {
  region.id = ++sharing().last_id;
  const void* const begin = region.begin;
  sharing().regions[begin] = std::move(region);
}

void remove_shared_region(const void* begin) {
  const auto found = sharing().regions.find(begin);
  if (found == sharing().regions.end()) return;
  if (const SharedRegion& region = found->second; region.guard_bytes > 0) {
    fallocate(sharing().file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, region.file_offset,
              region.bytes);
    sharing().taken.erase(region.file_offset);
  }
  sharing().regions.erase(found);
}

const SharedRegion* find_shared_region(const void* address) {
  const auto next = sharing().regions.upper_bound(address);
  if (next == sharing().regions.begin()) return nullptr;
  const SharedRegion& region = std::prev(next)->second;
  return address <= region.begin + region.bytes ? &region : nullptr;
}

void share_guarded_buffers() {
  if (sharing().file < 0) sharing().file = memfd_create("assay-operands", MFD_CLOEXEC);
  if (sharing().file < 0) {
    throw UsageError(fmt::format("cannot create shared memory: {}", std::strerror(errno)));
  }
}

bool open_between_guards(std::byte* begin, std::int64_t bytes, std::int64_t guard_bytes) {
  constexpr int kAccess = PROT_READ | PROT_WRITE;
  Sharing& state = sharing();
  if (state.file < 0) return mprotect(begin, bytes, kAccess) == 0;

  const std::int64_t offset = free_offset(bytes);
  state.file_bytes = std::max(state.file_bytes, offset + bytes);
  if (ftruncate(state.file, state.file_bytes) != 0 ||
      mmap(begin, bytes, kAccess, MAP_SHARED | MAP_FIXED, state.file, offset) == MAP_FAILED) {
    return false;
  }
  state.taken[offset] = bytes;
  add_shared_region(
      {begin, bytes, fmt::format("/proc/{}/fd/{}", getpid(), state.file), offset, guard_bytes});
  return true;
}

}  // namespace assay
