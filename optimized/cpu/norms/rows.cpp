#include "norms/rows.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "assay/multiples.hpp"

namespace assay::cpu {

RowCursor::RowCursor(const void* data, DType dtype, const Dims& sizes, const Dims& strides,
                     std::int64_t block, std::int64_t end)
    : data_(static_cast<std::byte*>(const_cast<void*>(data))),
      sizes_(sizes),
      strides_(strides),
      end_(end),
      length_(sizes[sizes.size() - 1]),
      size_(size_of(dtype)),
      stride_(length_ == 1 ? size_ : strides[sizes.size() - 1] * size_) {
  for (int d = sizes.size() - 2; d >= 0 && is_even_; --d) {
    if (sizes[d] == 1) continue;
    if (run_ == 1) pitch_ = strides[d] * size_;
    is_even_ = strides[d] * size_ == run_ * pitch_;
    if (is_even_) run_ *= sizes[d];
  }
  if (stride_ == size_ && length_ >= block) return;
  // The rows of a transposed operand share cache lines, so a tile has a whole line of each column.
  const bool shares_lines = std::abs(pitch_) < std::abs(stride_) || length_ < block;
  tile_rows_ = pitch_ == 0 ? run_ : shares_lines ? kNormLineBytes / size_ : 1;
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

void RowCursor::start_tile(std::int64_t row) {
  tile_begin_ = row;
  tile_end_ = std::min({row + tile_rows_, end_, round_up(row + 1, run_)});
  const std::int64_t front = kLongestBlock * size_;
  // An odd number of lines, so that the elements of a column fall into different cache sets.
  const std::int64_t pitch = round_up(front + length_ * size_, kNormLineBytes) | kNormLineBytes;
  // The rows of a broadcast operand are all one row.
  const std::int64_t rows = pitch_ == 0 ? 1 : tile_end_ - row;
  buffer_.resize(std::max<std::size_t>(buffer_.size(), rows * pitch + kNormLineBytes));
  const auto skipped = -reinterpret_cast<std::uintptr_t>(buffer_.data()) % kNormLineBytes;
  tile_ = {buffer_.data() + skipped + front, rows == 1 ? 0 : pitch, size_};
}

void RowCursor::read_tile(std::int64_t row) {
  std::swap(buffer_, previous_buffer_);
  start_tile(row);
  copy_tile({address_of(row), pitch_, stride_}, tile_, pitch_ == 0 ? 1 : tile_end_ - row);
}

void RowCursor::write_tile() const {
  copy_tile(tile_, {address_of(tile_begin_), pitch_, stride_}, tile_end_ - tile_begin_);
}

void RowCursor::copy_tile(const Tile& from, const Tile& to, std::int64_t rows) const {
  const auto copy = [from, to, rows, length = length_]<std::size_t kSize>() {
    // The hardware does not prefetch across strides this long.
    constexpr std::int64_t kColumnsAhead = 16;
    if (rows == 1) {
      for (std::int64_t i = 0; i < length; ++i)
        std::memcpy(to.data + i * to.stride, from.data + i * from.stride, kSize);
      return;
    }
    for (std::int64_t i = 0; i < length; ++i) {
      const std::int64_t ahead = std::min(i + kColumnsAhead, length - 1);
      __builtin_prefetch(from.data + ahead * from.stride + (rows - 1) * from.pitch);
      __builtin_prefetch(to.data + ahead * to.stride + (rows - 1) * to.pitch);
#pragma GCC unroll 4
      for (std::int64_t k = 0; k < rows; ++k) {
        std::memcpy(to.data + i * to.stride + k * to.pitch,
                    from.data + i * from.stride + k * from.pitch, kSize);
      }
    }
  };
  if (size_ == 2) return copy.operator()<2>();
  if (size_ == 4) return copy.operator()<4>();
  copy.operator()<8>();
}

}  // namespace assay::cpu
