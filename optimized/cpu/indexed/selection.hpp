#pragma once

#include <algorithm>
#include <cstdint>

#include "indexed/jobs.hpp"
#include "indexed/kernels.hpp"
#include "indexed/operands.hpp"

// What batch and group select share: one table's gather, its scatter, and the threads over tables.
namespace assay::cpu {

struct Selection {
  Matrix from;
  List indices;
  OutputMatrix to;
  bool streaming;
};

/// `to[i] = from[indices[i]]`, for any dtype, on all threads.
void gather(const Selection& selection);

/// The backward of `gather`: `to` becomes zero, and then `to[indices[i]] += from[i]`.
void scatter(const Selection& selection);

/// What moving `rows` rows of `row_bytes` each costs. Even a narrow row has an index to be read.
inline std::int64_t cost_of_rows(std::int64_t rows, std::int64_t row_bytes) {
  return 2 * rows * (row_bytes + 16);
}

/// Calls `visit(t)` for each table, shared among threads by `cost(t)`.
template <class Cost, class Visit>
void share_tables(std::int64_t tables, const Cost& cost, const Visit& visit) {
  ScratchArray<std::int64_t> before(tables + 1);
  before[0] = 0;
  for (std::int64_t t = 0; t < tables; ++t) before[t + 1] = before[t] + cost(t);
  share_jobs(
      tables, [&](std::int64_t t) { return before[t]; },
      [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t t = begin; t < end; ++t) visit(t);
      });
}

}  // namespace assay::cpu
