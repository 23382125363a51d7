#pragma once

#include <cstdint>
#include <vector>

#include "harness/case/call.hpp"

// A row is timed on several sets of operands in turn. These input sets differ only in their seeds.
namespace assay::bench {

/// Where the operands of each input set lie in one block of memory.
struct MemoryLayout {
  std::vector<std::vector<std::int64_t>> offsets;  ///< By input set, then by operand.
  std::int64_t input_bytes = 0;                    ///< The inputs come first, in whole pages.
  std::int64_t bytes = 0;
};

/// At least two input sets. A gather gets enough to reach its whole table, or several times
/// `cache_bytes` of it. The sets share one table if the indices have a seed to vary.
MemoryLayout memory_layout_of(const Case& test_case, std::int64_t cache_bytes);

/// One call for each input set.
std::vector<Call> lay_out(const Case& test_case, const MemoryLayout& layout, void* memory);

/// Fills the inputs, and the working copies of tables. The second set gets the values of
/// `test_case` itself. Throws InvalidArgument if its indices or offsets are invalid.
void fill_input_sets(const Case& test_case, const std::vector<Call>& input_sets);

/// Swaps the inputs of the first two sets. The first set then holds the case's own values, at
/// addresses where every kernel has seen other values. This exposes a kernel that caches results.
void swap_first_input_sets(const std::vector<Call>& input_sets);

/// Changes a few elements of each float input that is not derived, each to its neighbour's value.
/// This exposes a kernel that recognises an input by some of its elements.
void change_few_elements(const Call& call, std::uint64_t seed);

/// Fills one input set with the values of its own case.
void fill_input_set(const Call& call);

/// Overwrites the outputs with NaN or -1.
void poison_outputs(const Call& call);

}  // namespace assay::bench
