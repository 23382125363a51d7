#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/off_stack.hpp"
#include "dense/tile.hpp"

namespace assay::cpu {

/// Uninitialised memory that starts on a cache line. Small calls reuse that of earlier ones.
class Scratch {
 public:
  /// What an earlier call gave is no longer valid.
  std::byte* reserve(std::size_t bytes) {
    if (bytes <= sizeof(Small)) return small_->bytes.data();
    heap_ = std::make_unique_for_overwrite<std::byte[]>(bytes + kCacheLine);
    return heap_.get() + -reinterpret_cast<std::uintptr_t>(heap_.get()) % kCacheLine;
  }

 private:
  struct alignas(kCacheLine) Small {
    std::array<std::byte, 32 << 10> bytes;
  };

  OffStack<Small> small_;
  std::unique_ptr<std::byte[]> heap_;
};

}  // namespace assay::cpu
