#pragma once

#include <cstdint>
#include <type_traits>

#include "assay/dims.hpp"
#include "assay/dtype.hpp"

namespace assay {

struct TensorType {
  DType dtype = DType::F32;
  Dims sizes;

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// Strided memory that someone else owns. `data` points at the first element and needs only that
/// element's alignment. Strides count elements.
template <class Void>
struct BasicView {
  Void* data = nullptr;
  DType dtype = DType::F32;
  Dims sizes;
  Dims strides;

  int rank() const { return sizes.size(); }
  std::int64_t numel() const { return product(sizes); }
  TensorType type() const { return {dtype, sizes}; }

  /// As in PyTorch, the strides of size-1 dims and of empty tensors do not count.
  bool is_contiguous() const {
    if (numel() == 0) return true;
    std::int64_t expected = 1;
    for (int d = rank() - 1; d >= 0; --d) {
      if (sizes[d] != 1 && strides[d] != expected) return false;
      expected *= sizes[d];
    }
    return true;
  }

  /// The address that lies `offset` elements past `data`.
  Void* address(std::int64_t offset) const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
    return static_cast<Byte*>(data) + offset * size_of(dtype);
  }

  // NOLINTNEXTLINE(google-explicit-constructor): adding const is as safe as it is for a pointer.
  operator BasicView<const void>() const
    requires(!std::is_const_v<Void>)
  {
    return {data, dtype, sizes, strides};
  }
};

/// An input. Its strides may be zero (broadcast) or overlap.
using TensorView = BasicView<const void>;

/// An output. It must overlap neither itself nor any other operand.
using OutputView = BasicView<void>;

/// A row-major view. It converts to TensorView, so it serves for inputs too.
inline OutputView contiguous_view(void* data, DType dtype, const Dims& sizes) {
  return {data, dtype, sizes, contiguous_strides(sizes)};
}

inline TensorView contiguous_view(const void* data, DType dtype, const Dims& sizes) {
  return {data, dtype, sizes, contiguous_strides(sizes)};
}

}  // namespace assay
