#include "indexed/bag_entries.cuh"
#include "indexed/row_team.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// Sorting by this one bit moves the padding to the end, and keeps the order of the rest.
constexpr int kDroppedBit = 62;
constexpr std::int64_t kDropped = std::int64_t{1} << kDroppedBit;

struct WriteRowNumbers : KernelShape {
  ASSAY_DEVICE void operator()() const {
    for (std::int64_t i = first_item(); i <= positions; i += item_step()) {
      std::int64_t key = kDropped;
      std::int64_t key_before = 0;
      load_if(i < positions, &entries[i].key, key);
      load_if(i > 0 && key == kDropped, &entries[i - 1].key, key_before);
      rows.set_integer(i, key == kDropped ? 0 : key, i < positions);
      count.set_integer(0, i, key == kDropped && key_before != kDropped);
    }
  }

  const Entry* entries;
  std::int64_t positions;
  Sequence rows;
  Sequence count;
};

/// A team takes an entry for each lane. Neighbours mostly share their bag, and so their row of the
/// gradient.
template <class Format>
struct WriteValues : KernelShape {
  using Real = typename Format::Real;
  using Data = Pack<Format>;

  constexpr std::int64_t batches() const { return divide_up(positions, layout.lanes()); }

  ASSAY_DEVICE void operator()() const {
    const RowTeam team(layout.lane_bits);
    for_each_tile(
        batches(), layout.tiles, layout.lane_bits, [&](std::int64_t batch, std::int64_t tile) {
          const std::int64_t first = batch * team.lanes;
          Entry entry{kDropped, 0};
          load_if(first + team.lane < positions, sources.entries + first + team.lane, entry);
          Term term{BagList::kNoBag, 0};
          load_if(entry.key != kDropped, sources.terms + entry.source, term);

          auto span = team.span<Format>(layout, tile, values.data);
          std::int64_t loaded_bag = BagList::kNoBag;
          Data gradient;
          const int count = team.batch_size(positions - first);
          // The warp's first team has the most entries.
          for (int i = 0, most = from_lane(count, 0); i < most; ++i) {
            const std::int64_t bag = team.from(i, term.row);
            if (bag != loaded_bag) {
              loaded_bag = bag;
              gradient = {};
              if (bag != BagList::kNoBag)
                gradient.template load<HalfAccess::Supported>(grad.row(bag), grad.stride, span,
                                                              layout.cut.access);
            }
            const Real factor = team.from(i, static_cast<Real>(term.factor));
            if (i >= count) span.held = 0;
            Data scaled;
            ASSAY_UNROLL
            for (int k = 0; k < Data::kWidth; ++k) scaled.set(k, factor * gradient[k]);
            scaled.template store<HalfAccess::Supported>(values.row(first + i), values.stride, span,
                                                         layout.cut.access);
          }
        });
  }

  ScatterSources sources;
  std::int64_t positions;
  Matrix grad;
  Matrix values;
  RowLayout layout;
};

}  // namespace

void enqueue(const EmbeddingBagSparseBackward& op, Queue& queue) {
  const BagList bags(queue, op.bags, op.num_weights);
  ScatterSources sources =
      list_bag_entries(queue, bags, {op.mode, op.per_sample_weights, kDropped, true});
  // Positions in no bag are at the end already.
  if (bags.padding_idx >= 0) {
    sources.entries =
        sort_entries(queue, sources.entries, bags.positions, kDroppedBit, kDroppedBit + 1);
  }
  launch_items(queue,
               WriteRowNumbers{{},
                               sources.entries,
                               bags.positions,
                               output_sequence(queue, op.rows),
                               output_sequence(queue, op.count)},
               bags.positions + 1);
  if (op.values.numel() == 0) return;

  const Matrix grad = input_matrix(queue, op.grad);
  const Matrix values = output_matrix(queue, op.values);
  const RowLayout layout(op.grad.sizes[1], op.grad.dtype, {values, grad}, rows_start_alike(values));
  with_format(op.grad.dtype, [&]<class Format>(Format) {
    const WriteValues<Format> kernel{{}, sources, bags.positions, grad, values, layout};
    launch_tiles(queue, kernel, kernel.batches(), layout.tiles, layout.lane_bits);
  });
}

}  // namespace assay::cuda::ASSAY_BACKEND
