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

// Both give at least `bytes`, and throw Declined if the device lacks them.

Block allocate(std::int64_t bytes);

/// Between two ranges that fault on any access, if the device can map virtual memory.
Block allocate_guarded(std::int64_t bytes);

}  // namespace assay::device
