#pragma once

#include <cstdint>

#include "bench/timing/traffic.hpp"

namespace assay::bench {

/// The ways of writing that are tried: plain, non-temporal, and those of memcpy and memset.
enum class Stores { Cached, Uncached, Library };

/// The best rate, in GB/s, at which plain vector loops on `threads` threads stream through as many
/// bytes as `traffic`'s working set, with its mix of reads and writes. They overwrite `memory`,
/// which is aligned to a page and holds `bytes`, a page or more.
double measure_ceiling(void* memory, std::int64_t bytes, const Traffic& traffic, int threads);

}  // namespace assay::bench
