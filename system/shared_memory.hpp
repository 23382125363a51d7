#pragma once

#include <cstdint>
#include <string>

namespace assay {

/// Memory that other processes can map by its path. It has no entry in any folder, so it leaves no
/// file behind even if they are killed.
class SharedMemory {
 public:
  SharedMemory();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  /// Never shrinks, so that the pages of one benchmark row are reused for the next.
  void grow_to(std::int64_t bytes);
  std::string path() const;

 private:
  int descriptor_;
  std::int64_t bytes_ = 0;
};

/// The first bytes of a SharedMemory in this process, with all their pages present.
class Mapping {
 public:
  /// Kernels in other processes may map it too, and then cannot write its first `input_bytes`.
  Mapping(const std::string& path, std::int64_t bytes, std::int64_t input_bytes);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  void* data() const { return data_; }
  void set_writable(std::int64_t leading_bytes, bool writable) const;

 private:
  void* data_;
  std::int64_t bytes_;
};

/// Zeroes private or shared memory that has no file on disk. The pages of a long range are given
/// back to the system, and come back when they are touched.
void zero_lazily(void* begin, std::int64_t bytes);

/// LLVM's OpenMP keeps a file in /dev/shm for each process, and one that is killed leaves it there.
/// This removes the user's files of processes that have ended, and that of this process.
void remove_stale_openmp_files();

}  // namespace assay
