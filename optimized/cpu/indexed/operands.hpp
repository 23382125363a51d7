#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "assay/elements.hpp"
#include "assay/view.hpp"

// Views of one or two dims, small enough to be made for every table and every block of rows.
namespace assay::cpu {

inline constexpr std::int64_t kLineBytes = 64;

/// The dtype in which `dtype` is accumulated.
constexpr DType wide_dtype(DType dtype) { return dtype == DType::F64 ? DType::F64 : DType::F32; }

template <class Void>
Void* advance(Void* data, std::int64_t bytes) {
  return static_cast<std::conditional_t<std::is_const_v<Void>, const char, char>*>(data) + bytes;
}

template <class Void>
struct BasicMatrix {
  Void* data;
  DType dtype;
  std::int64_t rows, columns;
  std::int64_t pitch, stride;  ///< Elements from one row, and from one column, to the next.

  std::int64_t row_bytes() const { return columns * size_of(dtype); }
  /// The bytes that reading a row at random moves: a cache line at least.
  std::int64_t row_cost() const { return std::max(row_bytes(), kLineBytes); }
  bool has_dense_rows() const { return stride == 1 || columns <= 1; }

  Void* at(std::int64_t row, std::int64_t column = 0) const {
    return advance(data, (row * pitch + column * stride) * size_of(dtype));
  }

  BasicMatrix row_range(std::int64_t begin, std::int64_t end) const {
    return {columns == 0 ? data : at(begin), dtype, end - begin, columns, pitch, stride};
  }

  BasicMatrix column_range(std::int64_t begin, std::int64_t end) const {
    return {rows == 0 ? data : at(0, begin), dtype, rows, end - begin, pitch, stride};
  }
};

using Matrix = BasicMatrix<const void>;
using OutputMatrix = BasicMatrix<void>;

/// `view` is 2-D.
template <class Void>
BasicMatrix<Void> matrix_of(const BasicView<Void>& view) {
  return {view.data, view.dtype, view.sizes[0], view.sizes[1], view.strides[0], view.strides[1]};
}

/// Elements in row-major order.
template <class Void>
struct BasicList {
  Void* data;
  DType dtype;
  std::int64_t stride = 1;
  /// Zero if one stride leads through all elements. Otherwise runs this long lie `pitch` apart.
  std::int64_t run = 0;
  std::int64_t pitch = 0;

  bool is_dense() const { return stride == 1 && run == 0; }

  std::int64_t offset(std::int64_t i) const {
    return run == 0 ? i * stride : i / run * pitch + i % run * stride;
  }
  Void* at(std::int64_t i) const { return advance(data, offset(i) * size_of(dtype)); }
  std::int64_t integer(std::int64_t i) const { return load_integer(dtype, at(i)); }

  /// Covers [begin, end) with calls of `visit(address, elements before, elements)`, each for
  /// elements that lie `stride` apart.
  template <class Visit>
  void for_each_run(std::int64_t begin, std::int64_t end, const Visit& visit) const {
    for (std::int64_t i = begin; i < end;) {
      const std::int64_t count = run == 0 ? end - i : std::min(end - i, run - i % run);
      visit(at(i), i - begin, count);
      i += count;
    }
  }
};

using List = BasicList<const void>;
using OutputList = BasicList<void>;

template <class Void>
BasicList<Void> list_of(const BasicMatrix<Void>& matrix) {
  const auto& [data, dtype, rows, columns, pitch, stride] = matrix;
  if (columns <= 1) return {data, dtype, pitch};
  if (rows <= 1 || pitch == columns * stride) return {data, dtype, stride};
  return {data, dtype, stride, columns, pitch};
}

/// `view` is 1-D or 2-D.
template <class Void>
BasicList<Void> list_of(const BasicView<Void>& view) {
  if (view.rank() == 2) return list_of(matrix_of(view));
  return {view.data, view.dtype, view.strides[0]};
}

}  // namespace assay::cpu
