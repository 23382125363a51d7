// The plain kernels of batch_index_select_dim0 and group_index_select_dim0.
#include "kit/scatter.hpp"

namespace assay::zoo {
namespace {

void gather(const Steps<float>& s, const Table& in, Line indices, const Table& out) {
  if (out.first.size == 0) return;
  s.grid(indices.size, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      s.copy(s.row(in, load_integer(indices.dtype, indices.at(i))), s.row(out, i));
    }
  });
}

std::vector<Addend> addends_of(Line indices) {
  std::vector<Addend> addends(indices.size);
  for (Index i = 0; i < indices.size; ++i) {
    addends[i] = {load_integer(indices.dtype, indices.at(i)), i};
  }
  sort_addends(addends);
  return addends;
}

Line indices_of(const TableBatch& batch, const TableSpan& table) {
  return line_of(batch.indices).part(table.index_start, table.num_indices);
}

Table stored_rows(const TensorView& flat, const TableSpan& table) {
  return {line_of(flat).part(table.input_start, table.columns), table.columns * flat.strides[0]};
}

Table gathered_rows(const TensorView& flat, const TableSpan& table) {
  return {line_of(flat).part(table.output_start, table.columns),
          table.output_pitch * flat.strides[0]};
}

/// Calls `visit(table of in, table of out)` for each position in the dims between first and last.
template <class Visit>
void for_each_plane(const TensorView& in, const OutputView& out, Visit visit) {
  if (out.numel() == 0) return;
  const DimMask ends = 1U | 1U << (out.rank() - 1);
  const Index planes = slice_count(out.sizes, ends);
  for (Index i = 0; i < planes; ++i) {
    visit(table_of(slice_at(in, ends, i)), table_of(slice_at(out, ends, i)));
  }
}

}  // namespace

void sort_addends(std::vector<Addend>& addends) {
  std::stable_sort(addends.begin(), addends.end(),
                   [](const Addend& a, const Addend& b) { return a.target < b.target; });
}

void run(const KernelDefinition& definition, const BatchIndexSelect& op) {
  for_each_table(op.tables, [&](const TableSpan& table) {
    gather(definition.single, stored_rows(op.inputs, table), indices_of(op.tables, table),
           gathered_rows(op.out, table));
  });
}

void run(const KernelDefinition& definition, const BatchIndexSelectBackward& op) {
  for_each_table(op.tables, [&](const TableSpan& table) {
    const std::vector<Addend> addends = addends_of(indices_of(op.tables, table));
    definition.with_steps(op.grad.dtype, [&](const auto& s) {
      scatter(s, addends, gathered_rows(op.grad, table), stored_rows(op.grad_inputs, table),
              table.rows);
    });
  });
}

void run(const KernelDefinition& definition, const GroupIndexSelect& op) {
  for (std::size_t k = 0; k < op.out.size(); ++k) {
    for_each_plane(op.input_group[k], op.out[k], [&](const Table& in, const Table& out) {
      gather(definition.single, in, line_of(op.indices_group[k]), out);
    });
  }
}

void run(const KernelDefinition& definition, const GroupIndexSelectBackward& op) {
  for (std::size_t k = 0; k < op.grad_group.size(); ++k) {
    const std::vector<Addend> addends = addends_of(line_of(op.indices_group[k]));
    definition.with_steps(op.grad_group[k].dtype, [&](const auto& s) {
      for_each_plane(op.grad_group[k], op.grad_input_group[k],
                     [&](const Table& grad, const Table& out) {
                       scatter(s, addends, grad, out, op.input_rows[k]);
                     });
    });
  }
}

}  // namespace assay::zoo
