#include "indexed/bag_list.cuh"
#include "indexed/row_team.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// A team for each bag, which takes the dot product of the bag's gradient with each of its rows.
template <class Format>
struct DotRows : KernelShape {
  using Real = typename Format::Real;
  using Data = Pack<Format>;

  ASSAY_DEVICE void operator()() const {
    const RowTeam team(layout.lane_bits);
    for_each_tile(bags.count + 1, 1, layout.lane_bits, [&](std::int64_t bag, std::int64_t) {
      const Range range = bags.range(bag);
      const bool is_bag = bag < bags.count;
      for (std::int64_t first = range.begin; first < range.end; first += team.lanes) {
        const std::int64_t position = first + team.lane;
        const std::int64_t row = bags.row(position, is_bag && position < range.end);
        const Real dot = is_bag ? own_dot(team, bag, row, team.batch_size(range.end - first)) : 0;
        store_real_if<Format>(position < range.end, out.address(position),
                              row == Lookups::kNoRow ? 0 : dot);
      }
    });
  }

  /// Gives each of the first `count` lanes the dot product for the row that it names.
  ASSAY_DEVICE Real own_dot(const RowTeam& team, std::int64_t bag, std::int64_t row,
                            int count) const {
    CompensatedSum<Real> own;
    ASSAY_NO_UNROLL
    for (std::int64_t tile = 0; tile < layout.tiles; ++tile) {
      const auto span = team.span<Format>(layout, tile, table.data);
      Data gradient;
      gradient.template load<HalfAccess::Supported>(grad.row(bag), grad.stride, span,
                                                    layout.cut.access);
      ASSAY_NO_UNROLL
      for (int first = 0; first < count; first += kRowsInFlight) {
        const RowBatch<Format> batch(team, first, row, table, span, layout.cut.access);
        ASSAY_UNROLL
        for (int r = 0; r < kRowsInFlight; ++r) {
          Real part = 0;
          ASSAY_UNROLL
          for (int i = 0; i < Data::kWidth; ++i)
            part = std::fma(gradient[i], batch.packs[r][i], part);
          const Real dot = team.sum(part);
          if (team.lane == first + r) own.add(dot);
        }
      }
    }
    return own.value;
  }

  BagList bags;
  Matrix table;
  Matrix grad;
  Sequence out;
  RowLayout layout;
};

}  // namespace

void enqueue(const EmbeddingBagPerSampleWeightsBackward& op, Queue& queue) {
  const BagList bags(queue, op.bags, op.weight.sizes[0]);
  const Matrix table = input_matrix(queue, op.weight);
  const Matrix grad = input_matrix(queue, op.grad);
  const Sequence out = output_sequence(queue, op.grad_per_sample_weights);
  const RowLayout layout(op.weight.sizes[1], op.weight.dtype, {table, grad},
                         rows_start_alike(table));
  with_format(op.weight.dtype, [&]<class Format>(Format) {
    launch_tiles(queue, DotRows<Format>{{}, bags, table, grad, out, layout}, bags.count + 1, 1,
                 layout.lane_bits);
  });
}

}  // namespace assay::cuda::ASSAY_BACKEND
