#include "assay/ops/batch_index_select.hpp"
#include "indexed/selection.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

/// `stored` holds the tables end to end, and `gathered` the rows that are taken from them.
std::vector<Selection> selections_of(Queue& queue, const TableBatch& batch, const Sequence& stored,
                                     const Sequence& gathered) {
  const Sequence indices = input_sequence(queue, batch.indices);
  std::vector<Selection> selections;
  for_each_table(batch, [&](const TableSpan& table) {
    selections.push_back({stored.dtype,
                          {stored.data + table.input_start * stored.stride,
                           table.columns * stored.stride, stored.stride},
                          {gathered.data + table.output_start * gathered.stride,
                           table.output_pitch * gathered.stride, gathered.stride},
                          table.columns,
                          {indices, table.rows, queue.errors()},
                          table.index_start,
                          table.num_indices});
  });
  return selections;
}

}  // namespace

void enqueue(const BatchIndexSelect& op, Queue& queue) {
  gather(queue, selections_of(queue, op.tables, input_sequence(queue, op.inputs),
                              output_sequence(queue, op.out)));
}

void enqueue(const BatchIndexSelectBackward& op, Queue& queue) {
  scatter_back(queue, selections_of(queue, op.tables, output_sequence(queue, op.grad_inputs),
                                    input_sequence(queue, op.grad)));
}

}  // namespace assay::cuda::ASSAY_BACKEND
