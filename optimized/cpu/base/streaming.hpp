#pragma once

#include <cstdint>

// Streaming stores bypass the cache, and do not first fetch the lines that they overwrite. A
// fence must follow before another thread reads them. It is slow, so loops leave it to the edges of
// a parallel region and to the end of the op.
namespace assay::cpu {

/// Whether work on `bytes` of memory would push its own output out of the cache before anything
/// read it, so that the output is better streamed.
bool outgrows_cache(std::int64_t bytes);

// Both functions use streaming stores for the whole cache lines of `to`, and plain stores for the
// ends.
void stream_copy(const void* from, void* to, std::int64_t bytes);
void stream_zeros(void* to, std::int64_t bytes);

}  // namespace assay::cpu
