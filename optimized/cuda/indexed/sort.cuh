#pragma once

#include "base/backend.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// One term of a gradient: where it goes, and where it comes from.
struct alignas(16) Entry {
  std::int64_t key;
  std::int64_t source;
};

/// Sorts by the bits of the key from `low_bit` up to `high_bit`, above which there are none. Equal
/// ones keep their order, which is what makes gradients deterministic. Returns the sorted entries,
/// and overwrites the given ones.
Entry* sort_entries(Queue& queue, Entry* entries, std::int64_t count, int low_bit, int high_bit);

/// The same for keys from 0 to `largest_key`.
inline Entry* sort_entries(Queue& queue, Entry* entries, std::int64_t count,
                           std::int64_t largest_key) {
  return sort_entries(queue, entries, count, 0,
                      std::bit_width(static_cast<std::uint64_t>(largest_key)));
}

/// For each key below `keys`, how many of the sorted entries have a smaller one.
std::int64_t* find_key_starts(Queue& queue, const Entry* sorted, std::int64_t count,
                              std::int64_t keys);

}  // namespace assay::cuda::ASSAY_BACKEND
