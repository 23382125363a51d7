#pragma once

#include <cstdint>

#include "indexed/operands.hpp"

namespace assay::cpu {

/// Row i of `out` becomes row `rows[i]` of `from`, times `scales[i]`. The scales have the wide
/// dtype, or are null. It neither checks nor prefetches rows, so it is for ones that come in order.
/// Returns false, and writes nothing, if rows have a stride or less than two vectors.
bool copy_cached_rows(const Matrix& from, const std::int64_t* rows, const void* scales,
                      const OutputMatrix& out);

}  // namespace assay::cpu
