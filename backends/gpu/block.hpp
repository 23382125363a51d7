#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace assay::device {

/// Device memory, aligned to 256 bytes at both ends.
struct Block {
  std::shared_ptr<std::byte> data;
  std::int64_t bytes = 0;
};

// Both allocate at least `bytes`, and throw Declined if the device is out of memory.

Block allocate(std::int64_t bytes);

/// Puts a guard range, which faults on any access, on each side if the device has virtual memory.
Block allocate_guarded(std::int64_t bytes);

}  // namespace assay::device
