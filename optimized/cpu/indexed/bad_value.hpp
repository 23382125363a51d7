#pragma once

#include <hwy/cache_control.h>

#include <cstdint>

#include "assay/error.hpp"

namespace assay::cpu {

/// Thrown from inside a pass on an index or offset that is out of range, before it is used.
struct BadValue {};

/// Out of line, to keep the loops that call it small.
[[noreturn, gnu::cold, gnu::noinline]] inline void throw_bad_value() { throw BadValue{}; }

inline std::int64_t checked_row(std::int64_t row, std::int64_t rows) {
  if (row < 0 || row >= rows) throw_bad_value();
  return row;
}

/// Validates `op` and calls `pass`. If `pass` meets a bad value, the indices are read again, so
/// that the error names the first bad one regardless of which thread found which.
template <class Op>
void run_checked(const Op& op, void (*pass)(const Op&)) {
  validate(op);
  try {
    pass(op);
    hwy::FlushStream();
  } catch (const BadValue&) {
    validate_values(op);
    throw InvalidArgument("indices", " or offsets changed during the call");
  }
}

}  // namespace assay::cpu
