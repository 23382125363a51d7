#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "dense/tile.hpp"

namespace assay::cpu {

/// Uninitialised memory that starts on a cache line. Small calls take none from the heap.
class Scratch {
 public:
  /// What an earlier call gave is no longer valid.
  std::byte* reserve(std::size_t bytes) {
    if (bytes <= local_.size()) return local_.data();
    heap_ = std::make_unique_for_overwrite<std::byte[]>(bytes + kCacheLine);
    return heap_.get() + -reinterpret_cast<std::uintptr_t>(heap_.get()) % kCacheLine;
  }

 private:
  alignas(kCacheLine) std::array<std::byte, 32 << 10> local_;
  std::unique_ptr<std::byte[]> heap_;
};

}  // namespace assay::cpu
