#include "system/shared_memory.hpp"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstring>
#include <span>

#include "system/shared_regions.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

[[noreturn]] void fail_to(const std::string& action) {
  throw UsageError("cannot " + action + " the memory for a workload: " + std::strerror(errno));
}

}  // namespace

SharedMemory::SharedMemory() : descriptor_(memfd_create("assay-workload", MFD_CLOEXEC)) {
  if (descriptor_ < 0) fail_to("create");
}

SharedMemory::~SharedMemory() { close(descriptor_); }

void SharedMemory::grow_to(std::int64_t bytes) {
  if (bytes <= bytes_) return;
  if (ftruncate(descriptor_, bytes) != 0) fail_to("grow");
  bytes_ = bytes;
}

std::string SharedMemory::path() const {
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(descriptor_);
}

Mapping::Mapping(const std::string& path, std::int64_t bytes, std::int64_t input_bytes)
    : bytes_(bytes) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) fail_to("open");
  data_ = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, descriptor, 0);
  close(descriptor);
  if (data_ == MAP_FAILED) fail_to("map");
  add_shared_region({.begin = static_cast<std::byte*>(data_),
                     .bytes = bytes,
                     .path = path,
                     .read_only_bytes = input_bytes});
}

Mapping::~Mapping() {
  remove_shared_region(data_);
  munmap(data_, bytes_);
}

void Mapping::set_writable(std::int64_t leading_bytes, bool writable) const {
  if (mprotect(data_, leading_bytes, PROT_READ | (writable ? PROT_WRITE : 0)) != 0)
    fail_to("protect");
}

void zero_lazily(void* begin, std::int64_t bytes) {
  constexpr std::int64_t kGranule = 2 << 20;  // A multiple of every page size.
  auto* const start = static_cast<char*>(begin);
  const auto head = static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(start) % kGranule);
  const std::int64_t middle = (bytes - head) / kGranule * kGranule;
  // The first advice is for shared memory, and the second for private memory.
  if (middle > 0 && (madvise(start + head, middle, MADV_REMOVE) == 0 ||
                     (errno == EINVAL && madvise(start + head, middle, MADV_DONTNEED) == 0))) {
    std::memset(start, 0, head);
    std::memset(start + head + middle, 0, bytes - head - middle);
  } else {
    std::memset(start, 0, bytes);
  }
}

void remove_stale_openmp_files() {
  glob_t found{};
  const std::string pattern = "/dev/shm/__KMP_REGISTERED_LIB_*_" + std::to_string(getuid());
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0) return;
  for (const std::string_view path : std::span(found.gl_pathv, found.gl_pathc)) {
    pid_t process = 0;
    std::from_chars(path.data() + pattern.find('*'), path.data() + path.size(), process);
    if (process == getpid() || (process > 0 && kill(process, 0) != 0 && errno == ESRCH))
      unlink(std::string(path).c_str());
  }
  globfree(&found);
}

}  // namespace assay
