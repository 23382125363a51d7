#pragma once

#include <cstdint>
#include <cstring>
#include <span>

#include "assay/multiples.hpp"
#include "indexed/kernels.hpp"
#include "indexed/operands.hpp"
#include "indexed/scratch_array.hpp"

// Deterministic scatter-adds on all threads. Each writes the whole of its destination, with zero
// where nothing lands, and overwrites `terms` and as many entries of `spare`.
namespace assay::cpu {

struct ElementTerm {
  std::int64_t key;
  double value;
};

/// Row r of `to` becomes the sum, or the mean, of `scale * from[source]` over the terms with key r.
/// Unless `scaled`, every scale is one.
void scatter_rows(const Matrix& from, std::span<Term> terms, Term* spare, bool scaled,
                  const OutputMatrix& to, const SumOptions& options);

/// Calls `add(sums)` on zeroed row-major sums of the wide dtype, and rounds them into the dense
/// `to`.
template <class Add>
void write_running_sums(const OutputMatrix& to, bool streaming, const Add& add) {
  const std::int64_t count = to.rows * to.columns;
  const std::int64_t bytes = count * size_of(wide_dtype(to.dtype));
  const bool in_place = !streaming && to.dtype == wide_dtype(to.dtype);
  ScratchArray<Line> scratch(in_place ? 0 : divide_up(bytes, kLineBytes));
  void* const sums = in_place ? to.data : scratch.data();
  std::memset(sums, 0, bytes);
  add(sums);
  if (!in_place) write_sums(sums, count, to.dtype, to.data, streaming);
}

/// Element k of `to`, in row-major order, becomes the sum of the values with key k.
void scatter_elements(std::span<ElementTerm> terms, ElementTerm* spare, const OutputMatrix& to,
                      bool streaming);

}  // namespace assay::cpu
