#include "indexed/selection.hpp"

#include <array>
#include <cstring>
#include <functional>

#include "indexed/lists.hpp"
#include "indexed/scatter.hpp"

namespace assay::cpu {
namespace {

/// Calls `visit(first position, checked row numbers)` for blocks that cover `indices[begin, end)`.
template <class Visit>
void for_each_index_block(const List& indices, std::int64_t begin, std::int64_t end,
                          std::int64_t table_rows, const Visit& visit) {
  std::array<std::int64_t, kBlockEntries> rows;
  for (std::int64_t first = begin; first < end; first += kBlockEntries) {
    const std::int64_t last = std::min(first + kBlockEntries, end);
    read_integers(indices, first, last, table_rows, rows.data());
    visit(first, std::span<const std::int64_t>(rows).first(last - first));
  }
}

/// For rows of kHalf to `2 * kHalf` bytes, each copied in two moves that may overlap.
template <std::int64_t kHalf>
void gather_short_rows(const Matrix from, std::span<const std::int64_t> rows,
                       const OutputMatrix to) {
  const std::int64_t bytes = to.row_bytes();
  if constexpr (kHalf > 1) {
    if (bytes < kHalf) return gather_short_rows<kHalf / 2>(from, rows, to);
  }
  const std::int64_t from_pitch = from.pitch * size_of(from.dtype);
  const std::int64_t to_pitch = to.pitch * size_of(to.dtype);
  for (std::int64_t i = 0; i < to.rows; ++i) {
    const void* source = advance(from.data, rows[i] * from_pitch);
    void* target = advance(to.data, i * to_pitch);
    std::memcpy(target, source, kHalf);
    std::memcpy(advance(target, bytes - kHalf), advance(source, bytes - kHalf), kHalf);
  }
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
  if (from.has_dense_rows() && to.has_dense_rows()) {
    if (to.row_bytes() < kLineBytes) return gather_short_rows<kLineBytes / 2>(from, rows, to);
    std::array<Piece, kBlockEntries> pieces;
    for (std::int64_t i = 0; i < to.rows; ++i) {
      pieces[i] = {advance(from.data, rows[i] * from.pitch * size), to.columns * size};
    }
    return concatenate(std::span(pieces).first(to.rows),
                       {to.data, 1, to.row_bytes(), to.pitch * size}, streaming);
  }
  switch (size) {
    case 1: return gather_elements<1>(from, rows, to);
    case 2: return gather_elements<2>(from, rows, to);
    case 4: return gather_elements<4>(from, rows, to);
    default: return gather_elements<8>(from, rows, to);
  }
}

/// Sums of this size stay near the core while the gradient streams past them.
constexpr std::int64_t kCachedSumBytes = 1 << 20;

/// Reading this many distant parts of the gradient at once is 1.5 times as fast as reading one.
constexpr std::int64_t kReadStreams = 4;

/// Whether to add each row straight into wide sums, which reads the gradient in order and sorts
/// nothing. That is accurate as long as no row has more terms than one chain.
bool suits_running_sums(const Selection& selection) {
  const auto& [from, indices, to, streaming] = selection;
  const std::int64_t bytes = to.rows * to.columns * size_of(wide_dtype(to.dtype));
  const std::int64_t sorting_bytes = 2 * from.rows * std::int64_t{sizeof(Term)};
  // This path writes the sums twice, which is worthwhile only if there are enough terms.
  if (bytes == 0 || bytes > std::max(kCachedSumBytes, sorting_bytes) || to.rows > 2 * from.rows ||
      !from.has_dense_rows() || !list_of(to).is_dense()) {
    return false;
  }
  ScratchArray<std::uint8_t> scratch(to.rows);
  std::ranges::fill(scratch.span(), 0);
  bool fits = true;
  for_each_index_block(indices, 0, from.rows, to.rows, [&](std::int64_t, auto rows) {
    std::uint8_t* const counts = scratch.data();
    for (const std::int64_t row : rows) {
      if (++counts[row] > kChainLength) fits = false;
    }
  });
  return fits;
}

/// Writes the rows [begin, end) of the destination.
void scatter_in_order(const Selection& selection, std::int64_t begin, std::int64_t end) {
  const auto& [from, indices, to, streaming] = selection;
  const auto add_block = [&](void* sums, std::int64_t first, std::span<const std::int64_t> rows) {
    std::array<Term, kBlockEntries> terms;
    const auto height = static_cast<std::uint64_t>(end - begin);
    std::size_t owned = 0;
    const std::int64_t length = divide_up(std::ssize(rows), kReadStreams);
    for (std::int64_t step = 0; step < length; ++step) {
      for (std::int64_t i = step; i < std::ssize(rows); i += length) {
        terms[owned] = {rows[i], first + i, 1};
        // Unsigned, so that one comparison does without a branch.
        owned += static_cast<std::uint64_t>(rows[i] - begin) < height ? 1 : 0;
      }
    }
    add_rows(selection.from, std::span(terms).first(owned), begin, sums);
  };
  write_running_sums(to.row_range(begin, end), streaming, [&](void* sums) {
    for_each_index_block(selection.indices, 0, selection.from.rows, selection.to.rows,
                         std::bind_front(add_block, sums));
  });
}

void scatter_sorted(const Selection& selection) {
  const std::int64_t count = selection.from.rows;
  ScratchArray<Term> terms(2 * count);
  const auto append = [&](std::int64_t first, std::span<const std::int64_t> rows) {
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) terms[first + i] = {rows[i], first + i, 1};
  };
  parallel_for(count, threads_for(cost_of_rows(count, 0)),
               [&](std::int64_t begin, std::int64_t end) {
                 for_each_index_block(selection.indices, begin, end, selection.to.rows, append);
               });
  scatter_rows(selection.from, terms.span().first(count), terms.data() + count, false, selection.to,
               {.streaming = selection.streaming, .prefetch_output = true});
}

}  // namespace

void gather(const Selection& selection) {
  const OutputMatrix& to = selection.to;
  const auto copy = [&](std::int64_t first, std::span<const std::int64_t> rows) {
    if (to.columns == 0) return;
    gather_block(selection.from, rows, to.row_range(first, first + std::ssize(rows)),
                 selection.streaming);
  };
  parallel_for(to.rows, threads_for(cost_of_rows(to.rows, to.row_bytes())),
               [&](std::int64_t begin, std::int64_t end) {
                 for_each_index_block(selection.indices, begin, end, selection.from.rows, copy);
               });
}

void scatter(const Selection& selection) {
  if (!suits_running_sums(selection)) return scatter_sorted(selection);
  const int threads = threads_for(cost_of_rows(selection.from.rows, selection.from.row_bytes()));
  parallel_for(selection.to.rows, threads, [&](std::int64_t begin, std::int64_t end) {
    scatter_in_order(selection, begin, end);
  });
}

}  // namespace assay::cpu
