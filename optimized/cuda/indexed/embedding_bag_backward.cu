#include "indexed/bag_entries.cuh"
#include "indexed/clear.cuh"
#include "indexed/row_team.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

// In max mode each element of the gradient may go to a different row, so a key names one element of
// the table.

/// The first blocks list the entries and count their digits for the sort. The others clear the
/// table's gradient meanwhile.
struct ListWinners : KernelShape {
  static constexpr std::size_t kSharedBytes = RadixSort::kCountingBytes;

  ASSAY_DEVICE void operator()() const {
    if (blockIdx.x >= sort.blocks) {
      for (std::int64_t job = blockIdx.x - sort.blocks; job < clearing.jobs();
           job += gridDim.x - sort.blocks)
        clearing.run(job);
      return;
    }
    const std::int64_t columns = winners.indices.columns;
    sort.count_first_digits([&](std::int64_t first, int step, std::int64_t count, auto& keys) {
      winners.load_rows(first, step, count, keys);
      ASSAY_UNROLL
      for (int i = 0; i < RadixSort::kHeld; ++i) {
        const std::int64_t position = first + i * step;
        keys[i] = keys[i] == Lookups::kNoRow ? winners.rows * columns
                                             : keys[i] * columns + position % columns;
        store_if(i * step < count, sort.entries + position, {keys[i], position});
      }
    });
  }

  Lookups winners;
  RadixSort sort;
  Clearing clearing;
};

/// The thread of a key's first entry adds up its first few entries. If there are more, as in a hot
/// row, its whole warp adds up the rest.
template <class Format>
struct AddUpWinners : KernelShape {
  using Real = typename Format::Real;
  static constexpr int kMostAlone = 8;

  ASSAY_DEVICE void operator()() const {
    const int lane = thread_number() % kWarp;
    for (std::int64_t first = first_item(); first - lane < count; first += item_step()) {
      Entry entry = entry_at(first, true);
      const std::int64_t key = entry.key;
      std::int64_t key_before = padding_key;
      load_if(first > 0 && first < count, &sorted[first - 1].key, key_before);
      const bool leads = key != padding_key && key != key_before;

      CompensatedSum<Real> sum;
      bool has_more = leads;
      ASSAY_NO_UNROLL
      for (int done = 1; done <= kMostAlone && any_lane(has_more); ++done) {
        const Real term = load_real_if<Format>(has_more, grad.address(entry.source));
        if (has_more) sum.add(term);
        entry = entry_at(first + done, has_more);
        has_more = has_more && entry.key == key;
      }
      for (unsigned left = __ballot_sync(kAllLanes, has_more); left != 0; left &= left - 1) {
        const int leader = __popc(~left & (left - 1));
        const Real rest = sum_by_warp(first - lane + leader + kMostAlone, from_lane(key, leader));
        if (lane == leader) sum.add(rest);
      }
      store_real_if<Format>(leads, out.address(key), sum.value);
    }
  }

  ASSAY_DEVICE Entry entry_at(std::int64_t position, bool wanted) const {
    Entry entry{padding_key, 0};
    load_if(wanted && position < count, sorted + position, entry);
    return entry;
  }

  /// Of the entries from `first` on that have `key`.
  ASSAY_DEVICE Real sum_by_warp(std::int64_t first, std::int64_t key) const {
    constexpr int kHeld = 4;
    const RowTeam warp(kWarpBits);
    CompensatedSum<Real> sum;
    for (bool has_more = true; any_lane(has_more); first += kHeld * kWarp) {
      Entry held[kHeld];
      Real terms[kHeld];
      ASSAY_UNROLL
      for (int i = 0; i < kHeld; ++i) held[i] = entry_at(first + i * kWarp + warp.lane, true);
      ASSAY_UNROLL
      for (int i = 0; i < kHeld; ++i)
        terms[i] = load_real_if<Format>(held[i].key == key, grad.address(held[i].source));
      ASSAY_UNROLL
      for (const Real term : terms) sum.add(term);
      has_more = held[kHeld - 1].key == key;
    }
    return warp.sum(sum.value);
  }

  const Entry* sorted;
  std::int64_t count;
  std::int64_t padding_key;
  Sequence grad;
  Sequence out;
};

void scatter_to_winners(const EmbeddingBagBackward& op, Queue& queue) {
  const std::int64_t count = op.grad.numel();
  const Lookups winners{input_sequence(queue, *op.max_indices), op.num_weights, queue.errors(),
                        Problem::MaxIndex};
  const std::int64_t elements = op.grad_weight.numel();
  const RadixSort sort(queue, allocate<Entry>(queue, count), count, 0, key_bits(elements));
  char* const address = queue.output(op.grad_weight);
  const Clearing clearing(matrix_of(address, op.grad_weight), op.num_weights, op.grad.sizes[1],
                          op.grad.dtype);
  const std::int64_t blocks = sort.blocks + blocks_for(queue, clearing.jobs());
  if (blocks > 0) queue.launch(ListWinners{{}, winners, sort, clearing}, blocks);
  if (elements == 0) return;

  const Entry* const sorted = sort.place_entries(queue);
  with_format(op.grad.dtype, [&]<class Format>(Format) {
    launch_items(queue,
                 AddUpWinners<Format>{{},
                                      sorted,
                                      count,
                                      elements,
                                      input_sequence(queue, op.grad),
                                      Sequence(address, op.grad_weight)},
                 count);
  });
}

}  // namespace

void enqueue(const EmbeddingBagBackward& op, Queue& queue) {
  if (op.mode == BagMode::Max) return scatter_to_winners(op, queue);
  const BagList bags(queue, op.bags, op.num_weights);
  ScatterSources sources =
      list_bag_entries(queue, bags, {op.mode, op.per_sample_weights, op.num_weights});
  if (op.grad_weight.numel() == 0) return;
  sources.divides_by_count = op.scale_grad_by_freq;
  scatter(queue,
          {{op.grad.dtype, input_matrix(queue, op.grad), output_matrix(queue, op.grad_weight),
            op.num_weights, op.grad.sizes[1], bags.positions}},
          sources);
}

}  // namespace assay::cuda::ASSAY_BACKEND
