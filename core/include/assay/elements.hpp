#pragma once

#include <cstdint>
#include <cstring>

#include "assay/float16.hpp"
#include "assay/float8.hpp"
#include "assay/view.hpp"

// Simple, slow access to one element of any dtype and layout. A `position` counts elements in
// row-major order, whatever the strides.
namespace assay {

template <class Void>
Void* element_address(const BasicView<Void>& view, std::int64_t position) {
  std::int64_t offset = 0;
  for (int d = view.rank() - 1; d > 0; --d) {
    offset += position % view.sizes[d] * view.strides[d];
    position /= view.sizes[d];
  }
  return view.address(view.rank() == 0 ? 0 : offset + position * view.strides[0]);
}

inline std::int64_t load_integer(DType dtype, const void* address) {
  switch (dtype) {
    case DType::I8: return *static_cast<const std::int8_t*>(address);
    case DType::I16: return *static_cast<const std::int16_t*>(address);
    case DType::I32: return *static_cast<const std::int32_t*>(address);
    case DType::I64: return *static_cast<const std::int64_t*>(address);
    default: return *static_cast<const std::uint8_t*>(address);
  }
}

inline double load_real(DType dtype, const void* address) {
  switch (dtype) {
    case DType::F16: return from_f16_bits(*static_cast<const std::uint16_t*>(address));
    case DType::BF16: return from_bf16_bits(*static_cast<const std::uint16_t*>(address));
    case DType::F32: return *static_cast<const float*>(address);
    case DType::F64: return *static_cast<const double*>(address);
    case DType::F8E4M3:
    case DType::F8E5M2: return from_float8_bits(dtype, *static_cast<const std::uint8_t*>(address));
    default: return static_cast<double>(load_integer(dtype, address));
  }
}

/// Wraps on overflow; bool takes any value but zero as true.
inline void store_integer(DType dtype, void* address, std::int64_t value) {
  switch (dtype) {
    case DType::Bool: *static_cast<std::uint8_t*>(address) = value != 0 ? 1 : 0; break;
    case DType::I16: *static_cast<std::int16_t*>(address) = static_cast<std::int16_t>(value); break;
    case DType::I32: *static_cast<std::int32_t*>(address) = static_cast<std::int32_t>(value); break;
    case DType::I64: *static_cast<std::int64_t*>(address) = value; break;
    default: *static_cast<std::uint8_t*>(address) = static_cast<std::uint8_t>(value);
  }
}

/// Rounds to nearest, ties to even. `dtype` is a float dtype.
inline void store_real(DType dtype, void* address, double value) {
  switch (dtype) {
    case DType::F16: *static_cast<std::uint16_t*>(address) = to_f16_bits(value); break;
    case DType::BF16: *static_cast<std::uint16_t*>(address) = to_bf16_bits(value); break;
    case DType::F32: *static_cast<float*>(address) = static_cast<float>(value); break;
    case DType::F8E4M3:
    case DType::F8E5M2: *static_cast<std::uint8_t*>(address) = to_float8_bits(dtype, value); break;
    default: *static_cast<double*>(address) = value;
  }
}

inline double real_at(const TensorView& view, std::int64_t position) {
  return load_real(view.dtype, element_address(view, position));
}

inline std::int64_t integer_at(const TensorView& view, std::int64_t position) {
  return load_integer(view.dtype, element_address(view, position));
}

inline void set_real(const OutputView& view, std::int64_t position, double value) {
  store_real(view.dtype, element_address(view, position), value);
}

inline void set_integer(const OutputView& view, std::int64_t position, std::int64_t value) {
  store_integer(view.dtype, element_address(view, position), value);
}

inline void copy_element(const TensorView& from, std::int64_t from_position, const OutputView& to,
                         std::int64_t to_position) {
  std::memcpy(element_address(to, to_position), element_address(from, from_position),
              size_of(from.dtype));
}

/// How many slices along `dims` a tensor has: the product of its other sizes.
inline std::int64_t slice_count(const Dims& sizes, DimMask dims) {
  std::int64_t count = 1;
  for (int d = 0; d < sizes.size(); ++d) count *= contains(dims, d) ? 1 : sizes[d];
  return count;
}

/// The slice along `dims` that stands at row-major position `index` among the other dims.
template <class Void>
BasicView<Void> slice_at(const BasicView<Void>& view, DimMask dims, std::int64_t index) {
  std::int64_t offset = 0;
  for (int d = view.rank() - 1; d >= 0 && index > 0; --d) {
    if (contains(dims, d)) continue;
    offset += index % view.sizes[d] * view.strides[d];
    index /= view.sizes[d];
  }
  BasicView<Void> slice{view.numel() == 0 ? view.data : view.address(offset), view.dtype, {}, {}};
  for (int d = 0; d < view.rank(); ++d) {
    if (!contains(dims, d)) continue;
    slice.sizes.push_back(view.sizes[d]);
    slice.strides.push_back(view.strides[d]);
  }
  return slice;
}

/// `view[index]`: the slice along every dim but the first.
template <class Void>
BasicView<Void> row_at(const BasicView<Void>& view, std::int64_t index) {
  return slice_at(view, ~DimMask{1}, index);
}

}  // namespace assay
