#pragma once

#include <utility>

#include "base/packs.cuh"
#include "indexed/operands.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// Fills a matrix of any dtype with zeros, in the widest words that its alignment allows.
class Clearing {
 public:
  Clearing() = default;

  Clearing(const Matrix& matrix, std::int64_t rows, std::int64_t columns, DType dtype)
      : matrix_(matrix), word_size_(static_cast<int>(size_of(dtype))) {
    std::int64_t bytes = columns * word_size_;
    if (matrix.stride == word_size_) {
      if (matrix.pitch == bytes) {
        bytes *= std::exchange(rows, 1);
        matrix_.pitch = 0;
      }
      const auto start = reinterpret_cast<std::uintptr_t>(matrix.data);
      word_size_ = 1 << std::countr_zero(start | matrix_.pitch | bytes | kPackBytes);
      matrix_.stride = word_size_;
      skipped_ = static_cast<int>(start % kSectorBytes) / word_size_;
    }
    row_words_ = bytes / word_size_;
    words_ = rows * row_words_;
  }

  constexpr std::int64_t jobs() const {
    return words_ == 0 ? 0 : divide_up(skipped_ + words_, kRounds * kBlock);
  }

  /// A job is for a whole block.
  ASSAY_DEVICE void run(std::int64_t job) const {
    ASSAY_NO_UNROLL
    for (int round = 0; round < kRounds; ++round) {
      const std::int64_t i = (job * kRounds + round) * kBlock + thread_number() - skipped_;
      const std::int64_t row = row_words_ == words_ ? 0 : i / row_words_;
      char* const at = in_global_memory(matrix_).row(row) + (i - row * row_words_) * matrix_.stride;
      const bool wanted = i >= 0 && i < words_;
      switch (word_size_) {
        case 16: store_if(wanted, as<Words<4>>(at), {}); break;
        case 8: store_if(wanted, as<std::uint64_t>(at), {}); break;
        case 4: store_if(wanted, as<std::uint32_t>(at), {}); break;
        default: store_if(wanted, as<std::uint16_t>(at), {});
      }
    }
  }

 private:
  static constexpr int kRounds = 8;

  Matrix matrix_{};
  std::int64_t row_words_ = 0;
  std::int64_t words_ = 0;
  int word_size_ = 0;
  int skipped_ = 0;  ///< Words are counted from the sector in which the matrix starts.
};

}  // namespace assay::cuda::ASSAY_BACKEND
