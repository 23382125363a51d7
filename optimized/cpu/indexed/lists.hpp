#pragma once

#include <cstdint>
#include <span>

#include "indexed/operands.hpp"

// Moves stretches of a list between its own dtype and layout and the plain arrays that the kernels
// work on. So the kernels are compiled for neither index dtypes nor list strides.
namespace assay::cpu {

/// Copies `list[begin, end)` to `to`. Throws BadValue unless all lie in [lowest, limit).
void read_integers(const List& list, std::int64_t begin, std::int64_t end, std::int64_t limit,
                   std::int64_t* to, std::int64_t lowest = 0);

/// Converts `list[begin, end)`. A list that is read as double is f64.
void read_reals(const List& list, std::int64_t begin, std::int64_t end, float* to);
void read_reals(const List& list, std::int64_t begin, std::int64_t end, double* to);

/// Sets `list[starts[i], starts[i + 1])` to `first_number + i`, for each i but the last.
void write_run_numbers(const OutputList& list, std::span<const std::int64_t> starts,
                       std::int64_t first_number);

/// Sets `list[first + i]` to `starts[i + 1] - starts[i]`, for each i but the last.
void write_run_lengths(const OutputList& list, std::span<const std::int64_t> starts,
                       std::int64_t first);

/// Sets the integers `list[begin, end)` to `number`, on all threads.
void fill_integers(const OutputList& list, std::int64_t begin, std::int64_t end,
                   std::int64_t number);

/// Sets `list[begin, end)` to zero, on all threads.
void fill_zeros(const OutputList& list, std::int64_t begin, std::int64_t end,
                bool streaming = false);

}  // namespace assay::cpu
