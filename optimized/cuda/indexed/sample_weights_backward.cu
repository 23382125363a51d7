#include "indexed/row_dots.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// A team for each slot, and then for each bag. It takes the dot product of the bag's gradient with
/// each row of its piece.
template <class Format>
struct DotRows : KernelShape {
  constexpr std::int64_t units() const { return pieces.slots() + bags.count; }

  ASSAY_DEVICE void operator()() const {
    bags.for_each_left_over(
        [&](std::int64_t position) { store_real_if<Format>(true, out.address(position), 0); });
    const RowTeam team(layout.lane_bits);
    for_each_tile(units(), 1, layout.lane_bits, [&](std::int64_t unit, std::int64_t) {
      const bool is_slot = unit < pieces.slots();
      const BagPiece piece = pieces.piece(bags, is_slot ? unit : unit - pieces.slots(), is_slot);
      const RowDots<Format> dots{layout, table, grad, piece.bag};
      piece.for_each_batch(team, [&](std::int64_t position, bool wanted, int count) {
        const auto dot = dots.own(team, bags.row(position, wanted), count);
        store_real_if<Format>(wanted, out.address(position), dot);
      });
    });
  }

  BagList bags;
  BagPieces pieces;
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
    const DotRows<Format> kernel{{}, bags, BagPieces(bags), table, grad, out, layout};
    launch_tiles(queue, kernel, kernel.units() + 1, 1, layout.lane_bits);
  });
}

}  // namespace assay::cuda::ASSAY_BACKEND
