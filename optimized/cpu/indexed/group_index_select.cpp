#include <span>

#include "assay/ops/group_index_select.hpp"
#include "indexed/bad_value.hpp"
#include "indexed/selection.hpp"

namespace assay::cpu {
namespace {

/// One dim of a row, in both tensors.
struct RowDim {
  std::int64_t size, from_stride, to_stride;
};

using Pass = void (*)(const Selection&);

void for_each_panel(Selection panel, std::span<const RowDim> outer, Pass pass) {
  if (outer.empty()) return pass(panel);
  const void* from = panel.from.data;
  void* to = panel.to.data;
  const std::int64_t size = size_of(panel.to.dtype);
  for (std::int64_t i = 0; i < outer[0].size; ++i) {
    if (panel.from.rows > 0) panel.from.data = advance(from, i * outer[0].from_stride * size);
    if (panel.to.rows > 0) panel.to.data = advance(to, i * outer[0].to_stride * size);
    for_each_panel(panel, outer.subspan(1), pass);
  }
}

/// Rows of any rank are merged into as few dims as both tensors allow. Usually that is one; if not,
/// the longest makes the columns of a matrix, and the others are looped over.
void run_member(const TensorView& from, const TensorView& indices, const OutputView& to,
                bool streaming, Pass pass) {
  std::array<RowDim, kMaxRank> dims{RowDim{1, 1, 1}};
  int count = 1;
  for (int d = from.rank() - 1; d > 0; --d) {
    const RowDim dim{from.sizes[d], from.strides[d], to.strides[d]};
    RowDim& inner = dims[count - 1];
    if (dim.size == 1) continue;
    if (inner.size == 1) {
      inner = dim;
    } else if (dim.from_stride == inner.size * inner.from_stride &&
               dim.to_stride == inner.size * inner.to_stride) {
      inner.size *= dim.size;
    } else {
      dims[count++] = dim;
    }
  }
  std::span merged = std::span(dims).first(count);
  // With nothing to write, one panel without columns still checks the indices.
  if (to.numel() == 0) (merged = merged.first(1))[0].size = 0;
  std::swap(merged[0], *std::ranges::max_element(merged, {}, &RowDim::size));
  const RowDim columns = merged[0];
  for_each_panel(
      {{from.data, from.dtype, from.sizes[0], columns.size, from.strides[0], columns.from_stride},
       list_of(indices),
       {to.data, to.dtype, to.sizes[0], columns.size, to.strides[0], columns.to_stride},
       streaming},
      merged.subspan(1), pass);
}

std::int64_t bytes_of(const OutputView& view) { return view.numel() * size_of(view.dtype); }

void run_members(std::span<const TensorView> from, std::span<const TensorView> indices,
                 std::span<const OutputView> to, Pass pass) {
  std::int64_t output_bytes = 0;
  for (const OutputView& view : to) output_bytes += bytes_of(view);
  const bool streaming = outgrows_cache(output_bytes);
  share_tables(
      std::ssize(to),
      [&](std::int64_t k) {
        const std::int64_t row_bytes = slice_count(to[k].sizes, DimMask{1}) * size_of(to[k].dtype);
        return cost_of_rows(indices[k].sizes[0], row_bytes) + bytes_of(to[k]);
      },
      [&](std::int64_t k) { run_member(from[k], indices[k], to[k], streaming, pass); });
}

void gather_members(const GroupIndexSelect& op) {
  run_members(op.input_group, op.indices_group, op.out, gather);
}

void scatter_members(const GroupIndexSelectBackward& op) {
  run_members(op.grad_group, op.indices_group, op.grad_input_group, scatter);
}

}  // namespace

void run(const GroupIndexSelect& op) { run_checked(op, gather_members); }
void run(const GroupIndexSelectBackward& op) { run_checked(op, scatter_members); }

}  // namespace assay::cpu
