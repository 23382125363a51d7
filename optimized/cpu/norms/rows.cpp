#include "norms/rows.hpp"

#include <cstring>

namespace assay::cpu {
namespace {

template <std::size_t kSize>
void copy_elements(const std::byte* from, std::int64_t from_stride, std::byte* to,
                   std::int64_t to_stride, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride, from + i * from_stride, kSize);
}

}  // namespace

RowCursor::RowCursor(const void* data, DType dtype, const Dims& sizes, const Dims& strides,
                     std::int64_t block)
    : data_(static_cast<std::byte*>(const_cast<void*>(data))),
      sizes_(sizes),
      strides_(strides),
      length_(sizes[sizes.size() - 1]),
      size_(size_of(dtype)),
      stride_(length_ == 1 ? size_ : strides[sizes.size() - 1] * size_) {
  std::int64_t rows = 1;
  for (int d = sizes.size() - 2; d >= 0; --d) {
    if (sizes[d] == 1) continue;
    if (rows == 1) pitch_ = strides[d] * size_;
    is_even_ = is_even_ && strides[d] * size_ == rows * pitch_;
    rows *= sizes[d];
  }
  if (stride_ != size_ || length_ < block) buffer_.resize((kLongestBlock + length_) * size_);
}

bool RowCursor::has_whole_lines() const {
  std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(data_) | length_ * size_;
  for (int d = 0; d < sizes_.size() - 1; ++d) bits |= sizes_[d] == 1 ? 0 : strides_[d] * size_;
  return !is_buffered() && bits % kNormLineBytes == 0;
}

std::int64_t RowCursor::uneven_offset(std::int64_t row) const {
  std::int64_t offset = 0;
  for (int d = sizes_.size() - 2; d >= 0; --d) {
    offset += row % sizes_[d] * strides_[d];
    row /= sizes_[d];
  }
  return offset * size_;
}

void RowCursor::copy_row(const std::byte* from, std::int64_t from_stride, std::byte* to,
                         std::int64_t to_stride) const {
  if (size_ == 2) return copy_elements<2>(from, from_stride, to, to_stride, length_);
  if (size_ == 4) return copy_elements<4>(from, from_stride, to, to_stride, length_);
  copy_elements<8>(from, from_stride, to, to_stride, length_);
}

}  // namespace assay::cpu
