#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "assay/elements.hpp"

namespace assay {

/// Steps through a view's elements in row-major order, without a division for each.
template <class Void>
class Cursor {
 public:
  explicit Cursor(const BasicView<Void>& view) : view_(view), element_size_(size_of(view.dtype)) {
    for (int d = 0; d < view.rank(); ++d) coordinates_.push_back(0);
  }

  Void* address() const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
    return static_cast<Byte*>(view_.data) + offset_ * element_size_;
  }
  std::int64_t offset() const { return offset_; }
  const Dims& coordinates() const { return coordinates_; }

  void advance() {
    for (int d = view_.rank() - 1; d >= 0; --d) {
      offset_ += view_.strides[d];
      if (++coordinates_[d] < view_.sizes[d]) return;
      offset_ -= view_.strides[d] * view_.sizes[d];
      coordinates_[d] = 0;
    }
  }

 private:
  const BasicView<Void>& view_;
  std::int64_t element_size_;
  std::int64_t offset_ = 0;
  Dims coordinates_;
};

/// Calls `visit(address)` for each element, in row-major order.
template <class Void, class Visit>
void for_each_element(const BasicView<Void>& view, Visit visit) {
  Cursor<Void> cursor(view);
  for (std::int64_t left = view.numel(); left > 0; --left, cursor.advance()) {
    visit(cursor.address());
  }
}

/// An element's bytes, zero-extended.
inline std::uint64_t load_bits(std::int64_t size, const void* address) {
  std::uint64_t bits = 0;
  // Fixed sizes turn each copy into one load.
  switch (size) {
    case 1: std::memcpy(&bits, address, 1); break;
    case 2: std::memcpy(&bits, address, 2); break;
    case 4: std::memcpy(&bits, address, 4); break;
    default: std::memcpy(&bits, address, 8);
  }
  return bits;
}

/// A view's elements as contiguous bytes.
inline std::vector<std::byte> dense_bytes(const TensorView& view) {
  const std::int64_t size = size_of(view.dtype);
  std::vector<std::byte> bytes(view.numel() * size);
  std::byte* next = bytes.data();
  if (view.is_contiguous() && !bytes.empty()) {
    std::memcpy(next, view.data, bytes.size());
    return bytes;
  }
  for_each_element(view, [&](const void* element) {
    std::memcpy(next, element, size);
    next += size;
  });
  return bytes;
}

}  // namespace assay
