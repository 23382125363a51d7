#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>

#include "base/off_stack.hpp"
#include "indexed/operands.hpp"

namespace assay::cpu {

/// Scratch for elements of any dtype that starts on a cache line.
struct alignas(kLineBytes) Line {
  std::array<std::byte, kLineBytes> bytes;
};

/// An uninitialised array. Small ones reuse memory, so that tiny calls allocate nothing.
template <class T>
class ScratchArray {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= alignof(Line));

 public:
  explicit ScratchArray(std::int64_t size) : size_(size) {
    if (size > kSmallBytes / std::int64_t{sizeof(T)}) data_ = std::allocator<T>().allocate(size);
  }
  ~ScratchArray() {
    if (data_ != small_data()) std::allocator<T>().deallocate(data_, size_);
  }
  ScratchArray(const ScratchArray&) = delete;
  ScratchArray& operator=(const ScratchArray&) = delete;

  T* data() { return data_; }
  T& operator[](std::int64_t i) { return data_[i]; }
  std::span<T> span() { return {data_, static_cast<std::size_t>(size_)}; }

 private:
  /// Holds a few hundred entries.
  static constexpr std::int64_t kSmallBytes = 8 << 10;

  T* small_data() { return reinterpret_cast<T*>(small_->data()); }

  OffStack<std::array<Line, kSmallBytes / kLineBytes>> small_;
  T* data_ = small_data();
  std::int64_t size_;
};

}  // namespace assay::cpu
