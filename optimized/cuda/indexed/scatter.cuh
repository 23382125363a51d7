#pragma once

#include <vector>

#include "indexed/operands.cuh"
#include "indexed/sort.cuh"

// Adds gradient rows into table rows with no atomics. Entries are sorted by the row that they go
// to, and a team then adds up each row and writes it once, empty rows included.
namespace assay::cuda::ASSAY_BACKEND {

/// A row of the gradient, and what it is multiplied by.
struct alignas(16) Term {
  std::int64_t row;
  double factor;
};

/// A table's keys are `first_key` plus the row. One more key follows, for entries that add nothing.
/// The keys and entries of the next table come straight after.
struct ScatterTable {
  constexpr std::int64_t padding_key() const { return first_key + rows; }

  DType dtype;
  Matrix grad;
  Matrix out;
  std::int64_t rows;  ///< 0 if there are no columns.
  std::int64_t columns;
  std::int64_t entries;
  std::int64_t first_key = 0;
  std::int64_t first_entry = 0;
};

struct ScatterSources {
  Entry* entries;
  /// The array that an entry's `source` indexes. If it is null, `source` is a row of the gradient.
  const Term* terms = nullptr;
  bool divides_by_count = false;
};

void scatter(Queue& queue, const std::vector<ScatterTable>& tables, const ScatterSources& sources);

}  // namespace assay::cuda::ASSAY_BACKEND
