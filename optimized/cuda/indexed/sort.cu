#include "indexed/sort.cuh"

#include <utility>

#include "base/shuffle.cuh"

// An LSD radix sort. Each warp owns a range of the entries, and thread d of a block handles the
// counts of digit d.
namespace assay::cuda::ASSAY_BACKEND {
namespace {

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;
static_assert(kDigits == kBlock);

/// Every block reads the counts of all blocks, so there are few, and none with little to do.
constexpr std::int64_t kMostSortBlocks = 128;
constexpr std::int64_t kShortestStretch = 512;

/// Batches of 32 entries that a warp loads at once, to hide their latency.
constexpr int kBatchesInFlight = 4;

struct SortPass {
  static ASSAY_DEVICE int warp() { return thread_number() / kWarp; }
  static ASSAY_DEVICE int lane() { return thread_number() % kWarp; }

  /// Calls `visit(entry, digit)` for the warp's entries in order, 32 at a time. Lanes past the end
  /// get the digit kDigits.
  template <class Visit>
  ASSAY_DEVICE void for_each_entry(Visit visit) const {
    const std::int64_t begin = (std::int64_t{blockIdx.x} * kWarpsPerBlock + warp()) * stretch;
    const std::int64_t end = smaller(begin + stretch, count);
    for (std::int64_t first = begin; first < end; first += kBatchesInFlight * kWarp) {
      Entry batches[kBatchesInFlight]{};
      ASSAY_UNROLL
      for (int b = 0; b < kBatchesInFlight; ++b) {
        const std::int64_t position = first + b * kWarp + lane();
        load_if(position < end, entries + position, batches[b]);
      }
      ASSAY_UNROLL
      for (int b = 0; b < kBatchesInFlight; ++b) {
        if (first + b * kWarp >= end) break;
        const bool exists = first + b * kWarp + lane() < end;
        visit(batches[b],
              exists ? static_cast<int>(batches[b].key >> shift & (kDigits - 1)) : kDigits);
      }
    }
  }

  ASSAY_DEVICE unsigned* own_warp_count(int warp_number) const {
    return warp_counts + (blockIdx.x * kWarpsPerBlock + warp_number) * kDigits + thread_number();
  }

  Entry* entries;
  Entry* sorted;
  std::int64_t count;
  std::int64_t stretch;
  unsigned* block_counts;  ///< [block][digit]
  unsigned* warp_counts;   ///< [block][warp][digit]
  int shift;
};

struct CountDigits : KernelShape, SortPass {
  static constexpr std::size_t kSharedBytes = sizeof(unsigned) * kWarpsPerBlock * kDigits;

  ASSAY_DEVICE void operator()() const {
    auto* const counts = shared_memory<unsigned>();
    for (int w = 0; w < kWarpsPerBlock; ++w) store(counts + w * kDigits + thread_number(), 0U);
    __syncthreads();
    for_each_entry([&](const Entry&, int digit) {
      if (digit < kDigits) atomicAdd(counts + warp() * kDigits + digit, 1U);
    });
    __syncthreads();
    unsigned total = 0;
    for (int w = 0; w < kWarpsPerBlock; ++w) {
      const unsigned of_warp = load(counts + w * kDigits + thread_number());
      store(own_warp_count(w), of_warp);
      total += of_warp;
    }
    store(block_counts + first_item(), total);
  }
};

struct PlaceEntries : KernelShape, SortPass {
  static constexpr int kCursors = kWarpsPerBlock * kDigits;
  static constexpr std::size_t kSharedBytes = sizeof(std::int64_t) * (kCursors + kWarpsPerBlock);

  ASSAY_DEVICE void operator()() const {
    auto* const cursors = shared_memory<std::int64_t>();
    std::int64_t total = 0;
    std::int64_t place = 0;
    for (unsigned block = 0; block < gridDim.x; ++block) {
      if (block == blockIdx.x) place = total;
      total += load(block_counts + block * kDigits + thread_number());
    }
    place += sum_before(total, cursors + kCursors);
    for (int w = 0; w < kWarpsPerBlock; ++w) {
      store(cursors + w * kDigits + thread_number(), place);
      place += load(own_warp_count(w));
    }
    __syncthreads();

    for_each_entry([&](const Entry& entry, int digit) {
      const unsigned peers = __match_any_sync(kAllLanes, digit);
      const int rank = __popc(peers & ((1U << lane()) - 1));
      std::int64_t* const cursor = cursors + warp() * kDigits + digit;
      std::int64_t next = 0;
      load_if(digit < kDigits, cursor, next);
      __syncwarp(kAllLanes);
      store_if(digit < kDigits && rank == 0, cursor, next + __popc(peers));
      __syncwarp(kAllLanes);
      store_if(digit < kDigits, sorted + next + rank, entry);
    });
  }

  /// The sum of `value` over the block's threads before ours. `shared` has a place for each warp.
  static ASSAY_DEVICE std::int64_t sum_before(std::int64_t value, std::int64_t* shared) {
    std::int64_t running = value;
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const std::int64_t earlier =
          from_lane(kAllLanes, running, (lane() + kWarp - distance) % kWarp);
      if (lane() >= distance) running += earlier;
    }
    store_if(lane() == kWarp - 1, shared + warp(), running);
    __syncthreads();
    for (int w = 0; w < warp(); ++w) running += load(shared + w);
    return running - value;
  }
};

}  // namespace

Entry* sort_entries(Queue& queue, Entry* entries, std::int64_t count, int low_bit, int high_bit) {
  if (count < 2 || low_bit >= high_bit) return entries;
  const std::int64_t blocks =
      std::min(divide_up(count, kShortestStretch * kWarpsPerBlock), kMostSortBlocks);
  SortPass pass{entries,
                allocate<Entry>(queue, count),
                count,
                round_up(divide_up(count, blocks * kWarpsPerBlock), kWarp),
                allocate<unsigned>(queue, blocks * kDigits),
                allocate<unsigned>(queue, blocks * kWarpsPerBlock * kDigits),
                low_bit};
  for (; pass.shift < high_bit; pass.shift += kDigitBits) {
    queue.launch(CountDigits{{}, pass}, blocks);
    queue.launch(PlaceEntries{{}, pass}, blocks);
    std::swap(pass.entries, pass.sorted);
  }
  return pass.entries;
}

}  // namespace assay::cuda::ASSAY_BACKEND
