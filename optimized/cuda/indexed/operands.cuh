#pragma once

#include "assay/elements.hpp"
#include "base/problem.hpp"
#include "base/reals.cuh"

namespace assay::cuda::ASSAY_BACKEND {

struct Range {
  std::int64_t begin;
  std::int64_t end;
};

/// The elements of a tensor of up to two dims, in row-major order.
struct Sequence {
  Sequence() = default;

  Sequence(char* address, const TensorView& view) : data(address), dtype(view.dtype) {
    if (view.rank() == 0) return;
    stride = view.strides[view.rank() - 1] * size_of(dtype);
    if (view.rank() == 1) return;
    columns = view.sizes[1];
    jump = view.strides[0] * size_of(dtype) - columns * stride;
  }

  ASSAY_DEVICE char* address(std::int64_t position) const {
    return data + position * stride + (jump == 0 ? 0 : position / columns * jump);
  }

  /// 0 unless `wanted`.
  ASSAY_DEVICE std::int64_t integer(std::int64_t position, bool wanted = true) const {
    std::int64_t wide = 0;
    std::int32_t narrow = 0;
    if (dtype == DType::I64) {
      load_if(wanted, as<std::int64_t>(address(position)), wide);
      return wide;
    }
    load_if(wanted, as<std::int32_t>(address(position)), narrow);
    return narrow;
  }

  ASSAY_DEVICE double real(std::int64_t position) const {
    char* const at = address(position);
    switch (dtype) {
      case DType::F16: return load_real_if<F16>(true, at);
      case DType::BF16: return load_real_if<BF16>(true, at);
      case DType::F32: return load_real_if<F32>(true, at);
      default: return load_real_if<F64>(true, at);
    }
  }

  ASSAY_DEVICE void set_integer(std::int64_t position, std::int64_t value,
                                bool wanted = true) const {
    if (dtype == DType::I64) return store_if(wanted, as<std::int64_t>(address(position)), value);
    store_if(wanted, as<std::int32_t>(address(position)), static_cast<std::int32_t>(value));
  }

  char* data = nullptr;
  std::int64_t stride = 0;
  std::int64_t columns = 0;  ///< 0 unless it is a matrix.
  std::int64_t jump = 0;     ///< The extra bytes between rows.
  DType dtype = DType::I64;
};

inline Sequence input_sequence(Queue& queue, const TensorView& view) {
  return {queue.input(view), view};
}
inline Sequence output_sequence(Queue& queue, const OutputView& view) {
  return {queue.output(view), view};
}

/// Rows of evenly spaced elements. Both steps are in bytes.
struct Matrix {
  ASSAY_DEVICE char* row(std::int64_t number) const { return data + number * pitch; }

  char* data;
  std::int64_t pitch;
  std::int64_t stride;
};

/// For a matrix whose description was read from memory. nvcc cannot tell by itself where it
/// lies then, and would use slower, generic accesses.
ASSAY_DEVICE Matrix in_global_memory(Matrix matrix) {
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal(matrix.data));
#endif
  return matrix;
}

/// The stride of a dim of size 1 is never used, so it is set to the value that allows vector
/// accesses.
inline Matrix matrix_of(char* address, const TensorView& view) {
  const std::int64_t size = size_of(view.dtype);
  return {address, view.sizes[0] > 1 ? view.strides[0] * size : 0,
          view.sizes[1] > 1 ? view.strides[1] * size : size};
}

inline Matrix input_matrix(Queue& queue, const TensorView& view) {
  return matrix_of(queue.input(view), view);
}
inline Matrix output_matrix(Queue& queue, const OutputView& view) {
  return matrix_of(queue.output(view), view);
}

/// Records an error, unless another thread has recorded one.
ASSAY_DEVICE void raise(ErrorFlag* flag, Problem problem, const ErrorFlag& details) {
  if (flag == nullptr || atomicCAS(&flag->problem, 0U, static_cast<unsigned>(problem)) != 0) return;
  store(&flag->member, details.member);
  store(&flag->position, details.position);
  store(&flag->columns, details.columns);
  store(&flag->value, details.value);
  store(&flag->limit, details.limit);
}

/// Row numbers, which are checked as they are read.
struct Lookups {
  static constexpr std::int64_t kNoRow = -1;

  /// kNoRow for a bad one, and unless `wanted`.
  ASSAY_DEVICE std::int64_t row(std::int64_t position, bool wanted = true) const {
    return checked(indices.integer(position, wanted), position, wanted);
  }

  /// Every `step`th of the `count` from `first`. All loads go out before the first check waits.
  template <int kCount>
  ASSAY_DEVICE void load_rows(std::int64_t first, int step, std::int64_t count,
                              std::int64_t (&numbers)[kCount]) const {
    ASSAY_UNROLL
    for (int i = 0; i < kCount; ++i)
      numbers[i] = indices.integer(first + i * step, i * step < count);
    ASSAY_UNROLL
    for (int i = 0; i < kCount; ++i)
      numbers[i] = checked(numbers[i], first + i * step, i * step < count);
  }

  ASSAY_DEVICE std::int64_t checked(std::int64_t number, std::int64_t position, bool wanted) const {
    if (!wanted || (number == kNoRow && problem == Problem::MaxIndex)) return kNoRow;
    if (number >= 0 && number < rows) return number;
    raise(errors, problem, {0, member, position, indices.columns, number, rows});
    return kNoRow;
  }

  Sequence indices;
  std::int64_t rows;
  ErrorFlag* errors;
  Problem problem = Problem::Index;
  std::int32_t member = 0;
};

}  // namespace assay::cuda::ASSAY_BACKEND
