#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "assay/view.hpp"
#include "base/storage.hpp"

// The loops of the norms need rows of adjacent elements, with room for one whole block. Other rows
// go through a buffer, a tile of rows at a time.
namespace assay::cpu {

inline constexpr std::int64_t kNormLineBytes = 64;

/// No target has a longer block. A buffered row has room for one in front of it.
inline constexpr std::int64_t kLongestBlock = 32;
inline constexpr std::int64_t kLongestStretch = 128 * kLongestBlock;

/// The rows before `end` along the last dim of one operand, for one thread. Buffered rows must be
/// taken in order, each once.
class RowCursor {
 public:
  /// `view` must outlive it. `block` is the number of elements that a loop moves at once.
  RowCursor(const void* data, DType dtype, const Dims& sizes, const Dims& strides,
            std::int64_t block, std::int64_t end);
  template <class Void>
  RowCursor(const BasicView<Void>& view, std::int64_t block, std::int64_t end = 1)
      : RowCursor(view.data, view.dtype, view.sizes, view.strides, block, end) {}

  /// If so, only the last two rows from `read` are valid.
  bool is_buffered() const { return tile_rows_ > 0; }

  /// Whether every row starts and ends on a cache line.
  bool has_whole_lines() const;

  template <class T>
  const T* read(std::int64_t row) {
    if (is_buffered() && row >= tile_end_) read_tile(row);
    return place_of<T>(row);
  }

  /// Where to write a row. Call `commit` afterwards.
  template <class T>
  T* target(std::int64_t row) {
    if (is_buffered() && row >= tile_end_) start_tile(row);
    return place_of<T>(row);
  }

  void commit(std::int64_t row) {
    if (row + 1 == tile_end_) write_tile();
  }

 private:
  /// Where the elements of a tile lie. The steps are in bytes.
  struct Tile {
    std::byte* data;
    std::int64_t pitch;
    std::int64_t stride;
  };

  template <class T>
  T* place_of(std::int64_t row) const {
    return reinterpret_cast<T*>(is_buffered() ? tile_.data + (row - tile_begin_) * tile_.pitch
                                              : address_of(row));
  }
  std::byte* address_of(std::int64_t row) const {
    return data_ + (is_even_ ? row * pitch_ : uneven_offset(row));
  }
  std::int64_t uneven_offset(std::int64_t row) const;
  void start_tile(std::int64_t row);
  void read_tile(std::int64_t row);
  void write_tile() const;
  void copy_tile(const Tile& from, const Tile& to, std::int64_t rows) const;

  std::byte* data_;
  const Dims& sizes_;
  const Dims& strides_;
  std::int64_t end_;
  std::int64_t length_;
  std::int64_t size_;       ///< Of an element.
  std::int64_t stride_;     ///< In bytes.
  std::int64_t pitch_ = 0;  ///< The bytes from a row to the next, within a run.
  std::int64_t run_ = 1;    ///< The rows of the last dims that have an even pitch.
  bool is_even_ = true;     ///< Whether one run holds all rows.

  std::int64_t tile_rows_ = 0;  ///< The most that are copied at once.
  std::int64_t tile_begin_ = 0;
  std::int64_t tile_end_ = 0;
  Tile tile_{};
  std::vector<std::byte> buffer_;
  std::vector<std::byte> previous_buffer_;
};

/// A weight, or with `kIsBias` a bias. An absent one reads as a stretch of the number that changes
/// nothing, which spares the loops a branch or a second copy.
template <class T, bool kIsBias = false>
class Coefficients {
 public:
  Coefficients(const std::optional<TensorView>& view, std::int64_t block) {
    if (view) {
      data_ = cursor_.emplace(*view, block).template read<T>(0);
    } else {
      static const auto kNeutral = [] {
        std::array<T, kLongestBlock + kLongestStretch> values;
        values.fill(narrow<T>(kIsBias ? -0.0F : 1.0F));
        return values;
      }();
      data_ = kNeutral.data() + kLongestBlock;
    }
  }
  Coefficients(const Coefficients&) = delete;
  Coefficients& operator=(const Coefficients&) = delete;

  /// Valid from a block before `column` to a stretch after it, within the row.
  const T* from(std::int64_t column) const { return cursor_ ? data_ + column : data_; }

 private:
  std::optional<RowCursor> cursor_;
  const T* data_;
};

}  // namespace assay::cpu
