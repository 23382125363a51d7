#pragma once

#include <cstdint>
#include <optional>

namespace assay {

/// The machine's memory, or the container's limit if that is lower.
std::int64_t physical_memory_bytes();

/// What could be allocated now without swapping, or the container's limit if that is lower.
std::int64_t available_memory_bytes();

/// How much can be mapped, touched or not, if `ulimit -v` or `ulimit -f` limits that.
std::optional<std::int64_t> mapping_limit_bytes();

/// Throws UsageError if one of those two is so low that right kernels would fail.
void check_process_limits();

}  // namespace assay
