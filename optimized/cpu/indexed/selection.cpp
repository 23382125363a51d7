#include "indexed/selection.hpp"

#include <array>
#include <cstring>

#include "indexed/lists.hpp"
#include "indexed/scatter.hpp"

namespace assay::cpu {
namespace {

/// Calls `visit(first position, checked row numbers)` for blocks of indices, on all threads.
template <class Visit>
void for_each_index_block(const List& indices, std::int64_t count, std::int64_t table_rows,
                          std::int64_t cost, const Visit& visit) {
  parallel_for(count, threads_for(cost), [&](std::int64_t begin, std::int64_t end) {
    std::array<std::int64_t, kBlockEntries> rows;
    for (std::int64_t first = begin; first < end; first += kBlockEntries) {
      const std::int64_t last = std::min(first + kBlockEntries, end);
      read_integers(indices, first, last, table_rows, rows.data());
      visit(first, std::span<const std::int64_t>(rows).first(last - first));
    }
  });
}

template <std::int64_t kSize>
void gather_elements(const Matrix from, std::span<const std::int64_t> rows, const OutputMatrix to) {
  for (std::int64_t i = 0; i < to.rows; ++i) {
    const void* source = advance(from.data, rows[i] * from.pitch * kSize);
    void* target = advance(to.data, i * to.pitch * kSize);
    for (std::int64_t c = 0; c < to.columns; ++c) {
      std::memcpy(advance(target, c * to.stride * kSize), advance(source, c * from.stride * kSize),
                  kSize);
    }
  }
}

void gather_block(const Matrix& from, std::span<const std::int64_t> rows, const OutputMatrix& to,
                  bool streaming) {
  const std::int64_t size = size_of(to.dtype);
  if (to.columns > 1 && from.stride == 1 && to.stride == 1) {
    std::array<Piece, kBlockEntries> pieces;
    for (std::int64_t i = 0; i < to.rows; ++i) {
      pieces[i] = {advance(from.data, rows[i] * from.pitch * size), to.columns * size};
    }
    return concatenate(std::span(pieces).first(to.rows), to.data, (to.pitch - to.columns) * size,
                       streaming);
  }
  switch (size) {
    case 1: return gather_elements<1>(from, rows, to);
    case 2: return gather_elements<2>(from, rows, to);
    case 4: return gather_elements<4>(from, rows, to);
    default: return gather_elements<8>(from, rows, to);
  }
}

}  // namespace

void gather(const Selection& selection) {
  const OutputMatrix& to = selection.to;
  for_each_index_block(
      selection.indices, to.rows, selection.from.rows, cost_of_rows(to.rows, to.row_bytes()),
      [&](std::int64_t first, std::span<const std::int64_t> rows) {
        if (to.columns == 0) return;
        gather_block(selection.from, rows, to.row_range(first, first + std::ssize(rows)),
                     selection.streaming);
      });
}

void scatter(const Selection& selection) {
  const std::int64_t count = selection.from.rows;
  Scratch<Term> terms(2 * count);
  for_each_index_block(selection.indices, count, selection.to.rows, cost_of_rows(count, 0),
                       [&](std::int64_t first, std::span<const std::int64_t> rows) {
                         for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
                           terms[first + i] = {rows[i], first + i, 1};
                         }
                       });
  scatter_rows(selection.from, terms.span().first(count), terms.data() + count, selection.to,
               {.streaming = selection.streaming});
}

}  // namespace assay::cpu
