#include "indexed/sort.cuh"

#include "base/shuffle.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// Every block reads the counts of all blocks, so there are few, and none with little to do.
constexpr std::int64_t kMostSortBlocks = 256;
constexpr std::int64_t kShortestStretch = 4096;

struct StoredKeys {
  ASSAY_DEVICE void operator()(std::int64_t first, int step, std::int64_t count,
                               std::int64_t (&keys)[RadixSort::kHeld]) const {
    ASSAY_UNROLL
    for (int i = 0; i < RadixSort::kHeld; ++i)
      load_if(i * step < count, &entries[first + i * step].key, keys[i]);
  }

  const Entry* entries;
};

struct CountDigits : KernelShape, RadixSort {
  static constexpr std::size_t kSharedBytes = kCountingBytes;

  ASSAY_DEVICE void operator()() const { count_first_digits(StoredKeys{entries}); }
};

struct PlaceEntries : KernelShape, RadixSort {
  static constexpr int kCursors = kWarpsPerBlock * kDigits;
  static constexpr std::size_t kSharedBytes =
      kCountingBytes + sizeof(std::int64_t) * (kCursors + kWarpsPerBlock);

  ASSAY_DEVICE void operator()() const {
    ASSAY_NO_UNROLL
    for (int pass = first_pass; pass < end_pass; ++pass) {
      std::int64_t place = first_place(pass);
      for (std::int64_t first = begin(); first < end(); first += kHeld * kBlock)
        place_tile(pass, first, place);
      __syncthreads();
    }
  }

  int first_pass;
  int end_pass;

 private:
  static ASSAY_DEVICE int warp() { return thread_number() / kWarp; }
  static ASSAY_DEVICE int lane() { return thread_number() % kWarp; }
  static ASSAY_DEVICE int rank_among(unsigned peers) {
    return __popc(peers & ((1U << lane()) - 1));
  }

  /// A number for each digit of each warp. One more for each warp follows the last.
  static ASSAY_DEVICE std::int64_t* cursors_of(int warp_number) {
    return as<std::int64_t>(shared_memory<char>() + kCountingBytes) + warp_number * kDigits;
  }

  /// Where the block's first entry with this thread's digit goes.
  ASSAY_DEVICE std::int64_t first_place(int pass) const {
    std::int64_t total = 0;
    std::int64_t in_earlier_blocks = 0;
    if (blocks == 1) {
      total = count_digits(pass, StoredKeys{input_of(pass)});
    } else {
      for (unsigned block = 0; block < gridDim.x; ++block) {
        if (block == blockIdx.x) in_earlier_blocks = total;
        total += load(counts_of(pass, block) + thread_number());
      }
    }
    return in_earlier_blocks + sum_before(total, cursors_of(kWarpsPerBlock));
  }

  /// Each warp ranks kHeld batches of 32 entries, and then learns where its digits start. `place`
  /// is where the next entry with this thread's digit goes.
  ASSAY_DEVICE void place_tile(int pass, std::int64_t first, std::int64_t& place) const {
    // This is the same for all lanes of a warp.
    const int left = static_cast<int>(smaller<std::int64_t>(end() - first, kHeld * kBlock)) -
                     warp() * kHeld * kWarp;
    const auto exists = [&](int b) { return b * kWarp + lane() < left; };
    Entry held[kHeld]{};
    ASSAY_UNROLL
    for (int b = 0; b < kHeld; ++b)
      load_if(exists(b), input_of(pass) + first + (warp() * kHeld + b) * kWarp + lane(), held[b]);

    std::int64_t* const cursors = cursors_of(warp());
    __syncwarp(kAllLanes);
    for (int digit = lane(); digit < kDigits; digit += kWarp) store(cursors + digit, {});
    int ranks[kHeld]{};
    ASSAY_UNROLL
    for (int b = 0; b < kHeld; ++b) {
      if (b * kWarp >= left) break;
      const int digit = digit_of(held[b].key, pass);
      const unsigned peers = __match_any_sync(kAllLanes, exists(b) ? digit : kDigits);
      __syncwarp(kAllLanes);
      const std::int64_t seen = load(cursors + digit);
      ranks[b] = static_cast<int>(seen) + rank_among(peers);
      __syncwarp(kAllLanes);
      store_if(exists(b) && rank_among(peers) == 0, cursors + digit, seen + __popc(peers));
    }
    __syncthreads();
    for (int w = 0; w < kWarpsPerBlock; ++w) {
      const std::int64_t of_warp = load(cursors_of(w) + thread_number());
      store(cursors_of(w) + thread_number(), place);
      place += of_warp;
    }
    __syncthreads();

    ASSAY_UNROLL
    for (int b = 0; b < kHeld; ++b) {
      if (b * kWarp >= left) break;
      const std::int64_t to = load(cursors + digit_of(held[b].key, pass)) + ranks[b];
      store_if(exists(b), input_of(pass + 1) + to, held[b]);
      if (blocks > 1 && pass + 1 < passes) count_for(pass + 1, exists(b), held[b].key, to);
    }
  }

  /// Counts an entry that `pass` will find at `position`. Lanes with the same counter add once,
  /// since the entries of a hot row would queue up there.
  ASSAY_DEVICE void count_for(int pass, bool exists, std::int64_t key,
                              std::int64_t position) const {
    const int counter = static_cast<int>(position >> stretch_bits) * kDigits + digit_of(key, pass);
    const unsigned peers = __match_any_sync(kAllLanes, exists ? counter : -1);
    if (exists && rank_among(peers) == 0) atomicAdd(counts_of(pass, 0) + counter, __popc(peers));
  }

  /// The sum of `value` over the block's threads before ours. `shared` has a place for each warp.
  static ASSAY_DEVICE std::int64_t sum_before(std::int64_t value, std::int64_t* shared) {
    std::int64_t running = value;
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const std::int64_t earlier = from_lane(running, (lane() + kWarp - distance) % kWarp);
      if (lane() >= distance) running += earlier;
    }
    store_if(lane() == kWarp - 1, shared + warp(), running);
    __syncthreads();
    for (int w = 0; w < warp(); ++w) running += load(shared + w);
    return running - value;
  }
};

}  // namespace

RadixSort::RadixSort(Queue& queue, Entry* entries, std::int64_t count, int low_bit, int high_bit)
    : entries(entries),
      spare(allocate<Entry>(queue, count)),
      count(count),
      low_bit(low_bit),
      passes(count < 2 ? 0 : static_cast<int>(divide_up(high_bit - low_bit, kDigitBits))),
      stretch_bits(key_bits(std::max(divide_up(count, kMostSortBlocks), kShortestStretch) - 1)),
      blocks(divide_up(count, std::int64_t{1} << stretch_bits)),
      counts(allocate<unsigned>(queue, passes * blocks * kDigits)) {}

Entry* RadixSort::place_entries(Queue& queue) const {
  const int in_launch = blocks == 1 ? passes : 1;
  for (int pass = 0; pass < passes; pass += in_launch)
    queue.launch(PlaceEntries{{}, *this, pass, pass + in_launch}, blocks);
  return input_of(passes);
}

Entry* sort_entries(Queue& queue, Entry* entries, std::int64_t count, int low_bit, int high_bit) {
  const RadixSort sort(queue, entries, count, low_bit, high_bit);
  if (sort.blocks > 1 && sort.passes > 0) queue.launch(CountDigits{{}, sort}, sort.blocks);
  return sort.place_entries(queue);
}

}  // namespace assay::cuda::ASSAY_BACKEND
