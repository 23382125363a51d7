#pragma once

#include <cstdint>

// Both functions return the container's limit if that is lower.
namespace assay {

std::int64_t physical_memory_bytes();

/// What could be allocated now without swapping.
std::int64_t available_memory_bytes();

}  // namespace assay
