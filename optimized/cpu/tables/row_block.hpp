#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "indexed/kernels.hpp"

// Bags as lists of addresses. A kernel then spends nothing on checking or scaling an index, and it
// prefetches across the end of a table as it does across the end of a bag.
namespace assay::cpu {

template <class T>
const T* row_at(std::uintptr_t address) {
  return reinterpret_cast<const T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// How the rows at those addresses are stored.
struct RowFormat {
  DType dtype;  ///< U8 if they are quantised.
  int bits;     ///< Of a quantised row's codes.
  std::int64_t columns;
  std::int64_t stride;  ///< In elements of `dtype`.
  std::int64_t bytes;   ///< Of a row.
  bool is_cached;
  bool is_whole_lines;
};

inline RowFormat format_of(const Matrix& table) {
  return {table.dtype,          0, table.columns, table.stride, table.row_bytes(), is_cached(table),
          is_whole_lines(table)};
}

/// Bags that have at most kBlockEntries entries in all.
struct RowBlock {
  /// `bags + 1` positions, of which the first is that of `rows[0]`.
  const std::int64_t* starts;
  std::int64_t bags;
  /// Ends in kLookahead more addresses, which are only prefetched.
  std::array<std::uintptr_t, kBlockEntries + kLookahead> rows;
  bool has_factors;
  /// Of the rows' wide dtype.
  union {
    std::array<float, kBlockEntries> f32_factors;
    std::array<double, kBlockEntries> f64_factors;
  };

  std::int64_t entries() const { return starts[bags] - starts[0]; }

  /// Sets the addresses past the last entry: those of `next` if there is one, and then repeats.
  void look_ahead(const RowBlock* next = nullptr);
};

/// Writes the addresses of the rows `indices[begin, end)`. Throws BadValue if one is out of range.
void list_addresses(const Matrix& table, const List& indices, std::int64_t begin, std::int64_t end,
                    std::uintptr_t* to);

/// Row b of `out` becomes the sum or mean of bag b's rows times their factors. `out` has the rows'
/// dtype or their wide one, and at least one column. Of `options`, `start` has no effect.
void pool_rows(const RowFormat& format, const RowBlock& block, const OutputMatrix& out,
               const SumOptions& options);

/// Writes the rows and factors of a bag's entries [begin, end) into a block.
using ListRows = std::function<void(std::int64_t begin, std::int64_t end, RowBlock& block)>;

/// As pool_rows, for one bag that is too long for a block. Its parts are summed on all threads and
/// merged in order.
void pool_many_rows(const RowFormat& format, std::int64_t entries, const ListRows& list,
                    const OutputMatrix& out, bool mean);

}  // namespace assay::cpu
