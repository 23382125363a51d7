#pragma once

#include <cstdint>

namespace assay {

/// The cores that this process may run on, or fewer if its container has a CPU quota.
int available_cores();

std::int64_t last_level_cache_bytes();

/// A steady clock, in seconds.
double now();

}  // namespace assay
