#pragma once

#include "base/backend.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// One term of a gradient: where it goes, and where it comes from.
struct alignas(16) Entry {
  std::int64_t key;
  std::int64_t source;
};

/// An LSD radix sort. Equal keys keep their order, which is what makes gradients deterministic.
///
/// Each block owns a stretch of the entries, and its thread d handles digit d. One launch counts
/// the digits of the first pass. Each pass is then one launch, which places the entries and counts
/// their next digits. A single block needs no counts of others, and does all in one launch.
struct RadixSort {
  static constexpr int kDigitBits = 8;
  static constexpr int kDigits = 1 << kDigitBits;
  static_assert(kDigits == kBlock);
  /// The entries that a thread loads at once, to hide their latency.
  static constexpr int kHeld = 8;
  static constexpr std::size_t kCountingBytes = sizeof(unsigned) * kDigits;

  /// Sorts by the bits of the key from `low_bit` up to `high_bit`, above which there are none.
  RadixSort(Queue& queue, Entry* entries, std::int64_t count, int low_bit, int high_bit);

  /// Queues the passes. If there are several blocks, each must have run `count_first_digits`, in
  /// any kernel. Returns the sorted entries, and overwrites the given ones.
  Entry* place_entries(Queue& queue) const;

  /// `load_keys(first, step, count, keys)` fills `keys` from every `step`th of the `count` entries
  /// from `first`, as far as they reach. It needs kCountingBytes of shared memory.
  template <class LoadKeys>
  ASSAY_DEVICE void count_first_digits(LoadKeys load_keys) const {
    const unsigned own = count_digits(0, load_keys);
    for (int pass = 0; pass < passes; ++pass)
      store(counts_of(pass, blockIdx.x) + thread_number(), pass == 0 ? own : 0U);
  }

  /// How many entries of the block's stretch have this thread's digit.
  template <class LoadKeys>
  ASSAY_DEVICE unsigned count_digits(int pass, LoadKeys load_keys) const {
    auto* const counters = shared_memory<unsigned>();
    store(counters + thread_number(), 0U);
    __syncthreads();
    for (std::int64_t first = begin(); first < end(); first += kHeld * kBlock) {
      const std::int64_t left = end() - first - thread_number();
      std::int64_t keys[kHeld]{};
      load_keys(first + thread_number(), kBlock, left, keys);
      ASSAY_UNROLL
      for (int i = 0; i < kHeld; ++i) {
        if (i * kBlock < left) atomicAdd(counters + digit_of(keys[i], pass), 1U);
      }
    }
    __syncthreads();
    return load(counters + thread_number());
  }

  ASSAY_DEVICE int digit_of(std::int64_t key, int pass) const {
    return static_cast<int>(key >> (low_bit + pass * kDigitBits) & (kDigits - 1));
  }
  ASSAY_DEVICE unsigned* counts_of(int pass, std::int64_t block) const {
    return counts + (pass * blocks + block) * kDigits;
  }
  ASSAY_DEVICE std::int64_t begin() const { return std::int64_t{blockIdx.x} << stretch_bits; }
  ASSAY_DEVICE std::int64_t end() const {
    return smaller(begin() + (std::int64_t{1} << stretch_bits), count);
  }
  /// What a pass reads. It writes what the next one reads.
  constexpr Entry* input_of(int pass) const { return pass % 2 == 0 ? entries : spare; }

  Entry* entries;
  Entry* spare;
  std::int64_t count;
  int low_bit;
  int passes;
  int stretch_bits;
  std::int64_t blocks;
  unsigned* counts;  ///< [pass][block][digit]
};

inline int key_bits(std::int64_t largest_key) {
  return std::bit_width(static_cast<std::uint64_t>(largest_key));
}

/// A whole RadixSort.
Entry* sort_entries(Queue& queue, Entry* entries, std::int64_t count, int low_bit, int high_bit);

/// The same for keys from 0 to `largest_key`.
inline Entry* sort_entries(Queue& queue, Entry* entries, std::int64_t count,
                           std::int64_t largest_key) {
  return sort_entries(queue, entries, count, 0, key_bits(largest_key));
}

/// The first of the positions from `low` up to `high` whose key is not below `key`.
template <class KeyAt>
ASSAY_DEVICE std::int64_t lower_bound(std::int64_t low, std::int64_t high, std::int64_t key,
                                      KeyAt key_at) {
  while (low < high) {
    const std::int64_t middle = low + (high - low) / 2;
    if (key_at(middle) < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// For each key below `keys`, how many of the sorted entries have a smaller one.
std::int64_t* find_key_starts(Queue& queue, const Entry* sorted, std::int64_t count,
                              std::int64_t keys);

}  // namespace assay::cuda::ASSAY_BACKEND
