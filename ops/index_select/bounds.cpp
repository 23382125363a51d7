#include "ops/common/scatter_bounds.hpp"
#include "ops/common/slice_bounds.hpp"
#include "ops/index_select/index_select.hpp"

namespace assay {
namespace {

std::vector<RowTerm> terms_of(const TensorView& indices, std::int64_t start, std::int64_t count) {
  std::vector<RowTerm> terms(count);
  for (std::int64_t i = 0; i < count; ++i) terms[i] = {integer_at(indices, start + i), i};
  return terms;
}

}  // namespace

std::vector<Bounds> bounds_of(const BatchIndexSelect&, const Allowances&) { return {}; }
std::vector<Bounds> bounds_of(const GroupIndexSelect&, const Allowances&) { return {}; }

std::vector<Bounds> bounds_of(const BatchIndexSelectBackward& op, const Allowances& allowances) {
  const ErrorModel model(op.grad.dtype, allowances);
  Bounds bounds(op.grad_inputs.numel());
  for_each_table(op.tables, [&](const TableSpan& table) {
    bound_scatter(
        terms_of(op.tables.indices, table.index_start, table.num_indices), table.columns,
        std::span(bounds).subspan(table.input_start),
        [&](std::int64_t i, std::span<TermSum> sums) {
          std::int64_t position = table.output_start + i * table.output_pitch;
          for (TermSum& sum : sums) sum.add(real_at(op.grad, position++));
        },
        [&](const TermSum& sum) { return sum.bound(model).error; });
  });
  return first_output(std::move(bounds));
}

std::vector<Bounds> bounds_of(const GroupIndexSelectBackward& op, const Allowances& allowances) {
  std::vector<Bounds> all;
  for (std::size_t k = 0; k < op.grad_group.size(); ++k) {
    const TensorView& grad = op.grad_group[k];
    const ErrorModel model(grad.dtype, allowances);
    SliceReader rows(grad, ~DimMask{1});
    bound_scatter(
        terms_of(op.indices_group[k], 0, grad.sizes[0]), slice_count(grad.sizes, DimMask{1}),
        all.emplace_back(op.grad_input_group[k].numel()),
        [&](std::int64_t i, std::span<TermSum> sums) {
          const auto row = rows[i];
          for (std::size_t c = 0; c < row.size(); ++c) sums[c].add(row[c]);
        },
        [&](const TermSum& sum) { return sum.bound(model).error; });
  }
  return all;
}

}  // namespace assay
