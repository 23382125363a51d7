#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "assay/view.hpp"

// The loops of the norms need rows of adjacent elements, with room for one whole block. Other rows
// go through a buffer, one at a time.
namespace assay::cpu {

inline constexpr std::int64_t kNormLineBytes = 64;

/// No target has a longer block. A row that is shorter has zeros in front of it in its buffer.
inline constexpr std::int64_t kLongestBlock = 32;

/// The rows along the last dim of one operand, for one thread.
class RowCursor {
 public:
  /// `view` must outlive it. `block` is the number of elements that a loop moves at once.
  RowCursor(const void* data, DType dtype, const Dims& sizes, const Dims& strides,
            std::int64_t block);
  template <class Void>
  RowCursor(const BasicView<Void>& view, std::int64_t block)
      : RowCursor(view.data, view.dtype, view.sizes, view.strides, block) {}

  /// If so, a row from `read` or `target` lasts only until the next such call.
  bool is_buffered() const { return !buffer_.empty(); }

  /// The bytes from a row to the next, in most places.
  std::int64_t pitch() const { return pitch_; }

  /// Whether every row starts and ends on a cache line.
  bool has_whole_lines() const;

  template <class T>
  const T* read(std::int64_t row) {
    if (is_buffered()) copy_row(address_of(row), stride_, buffered_row(), size_);
    return target<T>(row);
  }

  /// Where to write a row. Call `commit` afterwards.
  template <class T>
  T* target(std::int64_t row) {
    return reinterpret_cast<T*>(is_buffered() ? buffered_row() : address_of(row));
  }

  void commit(std::int64_t row) {
    if (is_buffered()) copy_row(buffered_row(), size_, address_of(row), stride_);
  }

 private:
  std::byte* address_of(std::int64_t row) const {
    return data_ + (is_even_ ? row * pitch_ : uneven_offset(row));
  }
  std::byte* buffered_row() { return buffer_.data() + kLongestBlock * size_; }
  std::int64_t uneven_offset(std::int64_t row) const;
  void copy_row(const std::byte* from, std::int64_t from_stride, std::byte* to,
                std::int64_t to_stride) const;

  std::byte* data_;
  const Dims& sizes_;
  const Dims& strides_;
  std::int64_t length_;
  std::int64_t size_;    ///< Of an element.
  std::int64_t stride_;  ///< In bytes.
  std::int64_t pitch_ = 0;
  bool is_even_ = true;  ///< Whether `pitch_` holds everywhere.
  std::vector<std::byte> buffer_;
};

}  // namespace assay::cpu
