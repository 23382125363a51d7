#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "wide.hpp"

namespace assay::reference {

/// The gradient of a table, summed term by term. It holds only the rows that receive a term.
class RowSums {
 public:
  explicit RowSums(std::int64_t columns) : columns_(columns) {}

  std::vector<Sum>& operator[](std::int64_t row) {
    return rows_.try_emplace(row, columns_).first->second;
  }

  /// Writes a row-major table of `rows` rows from position `start` on, with zero where no term
  /// came.
  void write(const OutputView& out, std::int64_t rows, std::int64_t start = 0) const {
    for (std::int64_t i = 0; i < rows * columns_; ++i) put(out, start + i, 0);
    for (const auto& [row, sums] : rows_) {
      for (std::int64_t c = 0; c < columns_; ++c) {
        put(out, start + row * columns_ + c, sums[c].value());
      }
    }
  }

 private:
  std::int64_t columns_;
  std::map<std::int64_t, std::vector<Sum>> rows_;
};

}  // namespace assay::reference
