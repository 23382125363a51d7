#include "indexed/bag_entries.cuh"
#include "indexed/row_team.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

// In max mode each element of the gradient may go to a different row, so a key names one element of
// the table.

struct ListWinners : KernelShape {
  ASSAY_DEVICE void operator()() const {
    const std::int64_t columns = winners.indices.columns;
    for (std::int64_t position = first_item(); position < count; position += item_step()) {
      const std::int64_t row = winners.row(position);
      store(entries + position,
            {row == Lookups::kNoRow ? winners.rows * columns : row * columns + position % columns,
             position});
    }
  }

  Lookups winners;
  std::int64_t count;
  Entry* entries;
};

template <class Format>
struct ClearRows : KernelShape {
  ASSAY_DEVICE void operator()() const {
    const RowTeam team(layout.lane_bits);
    for_each_tile(rows, layout.tiles, layout.lane_bits, [&](std::int64_t row, std::int64_t tile) {
      Pack<Format>().template store<HalfAccess::Supported>(
          out.row(row), out.stride, team.span<Format>(layout, tile, out.row(row)),
          layout.cut.access);
    });
  }

  Matrix out;
  std::int64_t rows;
  RowLayout layout;
};

/// The thread of a key's first entry adds up all its entries.
template <class Format>
struct AddUpWinners : KernelShape {
  ASSAY_DEVICE void operator()() const {
    for (std::int64_t first = first_item(); first < count; first += item_step()) {
      Entry entry = load(sorted + first);
      const std::int64_t key = entry.key;
      std::int64_t key_before = padding_key;
      load_if(first > 0, &sorted[first - 1].key, key_before);
      const bool leads = key != padding_key && key != key_before;

      CompensatedSum<typename Format::Real> sum;
      std::int64_t next = first;
      do {
        sum.add(load_real_if<Format>(leads, grad.address(entry.source)));
        entry.key = padding_key;
        ++next;
        load_if(leads && next < count, sorted + next, entry);
      } while (leads && entry.key == key);
      store_real_if<Format>(leads, out.address(key), sum.value);
    }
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
  auto* const entries = allocate<Entry>(queue, count);
  launch_items(queue, ListWinners{{}, winners, count, entries}, count);

  const std::int64_t elements = op.grad_weight.numel();
  if (elements == 0) return;
  const Entry* const sorted = sort_entries(queue, entries, count, elements);
  char* const address = queue.output(op.grad_weight);
  const Matrix out = matrix_of(address, op.grad_weight);
  const RowLayout layout(op.grad.sizes[1], op.grad.dtype, {out});
  with_format(op.grad.dtype, [&]<class Format>(Format) {
    launch_tiles(queue, ClearRows<Format>{{}, out, op.num_weights, layout}, op.num_weights,
                 layout.tiles, layout.lane_bits);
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
