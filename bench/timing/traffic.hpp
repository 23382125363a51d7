#pragma once

#include <cstdint>
#include <span>

#include "harness/case/call.hpp"

// How much memory a call has to move.
namespace assay::bench {

struct Traffic {
  std::int64_t read_bytes = 0;  ///< By one call, on average.
  std::int64_t written_bytes = 0;
  std::int64_t working_set_bytes = 0;  ///< The distinct bytes of all the calls together.
  std::int64_t flops = 0;              ///< Of one call. 0 if the op does not count them.
};

/// Whether `operand` is a table, of which the op touches only the rows that its indices name. A
/// gather's in-place inputs all are, and so are their working copies.
bool is_table(const Case& test_case, const Operand& operand);

/// Whether the op changes rows of its tables.
bool updates_tables(const Case& test_case);

/// Whether `input` picks the rows of a table.
bool is_table_index(const Case& test_case, const Operand& input);

/// Each input and output counts once. In a table only the rows that are looked up count: once per
/// lookup if the op computes with them, and once in all if it copies or updates them.
Traffic measure_traffic(std::span<const Call> calls);

}  // namespace assay::bench
