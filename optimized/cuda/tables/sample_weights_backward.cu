#include "indexed/row_dots.cuh"
#include "tables/table_bags.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

template <class Format>
struct DotTableRows : TablePieceKernel<BagPieces, Tiles::Together> {
  ASSAY_DEVICE void operator()() const {
    for_each_piece([&](const TablePiece& own) {
      const DeviceTable& table = own.table;
      // A table's description takes the registers that more rows would need.
      const RowDots<Format, kRowsInFlight / 2> dots{table.layout, in_global_memory(table.weights),
                                                    in_global_memory(table.pooled), own.sample()};
      own.piece.for_each_batch(own.team, [&](std::int64_t position, bool wanted, int count) {
        const auto dot = dots.own(own.team, list.row(position, table.rows, wanted), count);
        store_real_if<Format>(wanted, out.address(position), dot);
      });
    });
  }

  Sequence out;
};

}  // namespace

void enqueue(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op, Queue& queue) {
  const TableBagList list(queue, op.bags, std::ssize(op.weights));
  Matrix grad = input_matrix(queue, op.grad);
  std::vector<DeviceTable> described;
  for (const TensorView& view : op.weights)
    described.push_back(describe_table(input_matrix(queue, view), view, grad));
  const TableList tables(queue, std::move(described), list.batch, Tiles::Together);
  const Sequence out = output_sequence(queue, op.grad_per_sample_weights);
  with_format(op.grad.dtype, [&]<class Format>(Format) {
    using Kernel = DotTableRows<Format>;
    Kernel::launch(queue, Kernel{{{}, list, tables, BagPieces(list.bags)}, out});
  });
}

}  // namespace assay::cuda::ASSAY_BACKEND
