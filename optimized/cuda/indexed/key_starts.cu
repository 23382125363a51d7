#include "indexed/sort.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// A block takes a key for each thread. It finds where their entries begin and end, and if those
/// are few, it searches a copy of them in shared memory.
struct FindStarts : KernelShape {
  static constexpr int kWindow = 4 * kBlock;
  static constexpr std::size_t kSharedBytes = sizeof(std::int64_t) * (kWindow + 2);

  ASSAY_DEVICE void operator()() const {
    auto* const window = shared_memory<std::int64_t>();
    std::int64_t* const ends = window + kWindow;
    const int thread = thread_number();
    const auto global_key = [&](std::int64_t position) { return load(&sorted[position].key); };
    for (std::int64_t key = first_item(); key - thread < keys; key += item_step()) {
      if (thread < 2)
        store(ends + thread, lower_bound(0, count, key + thread * (kBlock - 1), global_key));
      __syncthreads();
      const std::int64_t begin = load(ends);
      const std::int64_t end = load(ends + 1);
      const bool fits = end - begin <= kWindow;
      for (int i = thread; fits && i < end - begin; i += kBlock)
        store(window + i, global_key(begin + i));
      __syncthreads();
      const std::int64_t start = lower_bound(begin, end, key, [&](std::int64_t position) {
        return fits ? load(window + position - begin) : global_key(position);
      });
      store_if(key < keys, starts + key, start);
    }
  }

  const Entry* sorted;
  std::int64_t count;
  std::int64_t* starts;
  std::int64_t keys;
};

}  // namespace

std::int64_t* find_key_starts(Queue& queue, const Entry* sorted, std::int64_t count,
                              std::int64_t keys) {
  auto* const starts = allocate<std::int64_t>(queue, keys);
  launch_items(queue, FindStarts{{}, sorted, count, starts, keys}, keys);
  return starts;
}

}  // namespace assay::cuda::ASSAY_BACKEND
