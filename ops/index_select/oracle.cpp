#include <ATen/ops/cat.h>
#include <ATen/ops/index_select.h>

#include "backends/libtorch/aten.hpp"
#include "ops/index_select/index_select.hpp"

// LibTorch has neither op, so both are composed from index_select, cat and index_add.
namespace assay {

using namespace aten;

namespace {

/// One table's share of the flat operands.
struct Table {
  at::Tensor indices;
  at::Tensor table;     ///< [rows, columns]
  at::Tensor gathered;  ///< [indices, columns]
};

std::vector<Table> split(const TableBatch& batch, const at::Tensor& tables,
                         const at::Tensor& gathered) {
  const auto matrix = [](const at::Tensor& flat, std::int64_t start, std::int64_t rows,
                         std::int64_t columns, std::int64_t pitch) {
    const std::int64_t step = flat.stride(0);
    return flat.as_strided({rows, columns}, {pitch * step, step},
                           flat.storage_offset() + start * step);
  };
  const at::Tensor indices = wrap(batch.indices);
  std::vector<Table> parts;
  for_each_table(batch, [&](const TableSpan& t) {
    parts.push_back({indices.narrow(0, t.index_start, t.num_indices),
                     matrix(tables, t.input_start, t.rows, t.columns, t.columns),
                     matrix(gathered, t.output_start, t.num_indices, t.columns, t.output_pitch)});
  });
  return parts;
}

void add_rows(const std::vector<Table>& parts) {
  for (const Table& part : parts) part.table.index_add_(0, part.indices, part.gathered);
}

}  // namespace

Tensors oracle_of(const BatchIndexSelect& op) {
  const at::Tensor inputs = wrap(op.inputs);
  const at::Tensor out = inputs.new_empty({op.out.numel()});
  for (const Table& part : split(op.tables, inputs, out)) {
    if (part.gathered.numel() > 0) part.gathered.copy_(part.table.index_select(0, part.indices));
  }
  return {out};
}

Tensors oracle_of(const BatchIndexSelectBackward& op) {
  const at::Tensor grad = upcast(op.grad);
  const at::Tensor out = grad.new_zeros({op.grad_inputs.numel()});
  add_rows(split(op.tables, out, grad));
  return {out};
}

Tensors oracle_of(const GroupIndexSelect& op) {
  Tensors outputs;
  for (std::size_t k = 0; k < op.input_group.size(); ++k) {
    outputs.push_back(wrap(op.input_group[k]).index_select(0, wrap(op.indices_group[k])));
  }
  return outputs;
}

Tensors oracle_of(const GroupIndexSelectBackward& op) {
  Tensors outputs;
  for (std::size_t k = 0; k < op.grad_group.size(); ++k) {
    const at::Tensor grad = upcast(op.grad_group[k]);
    const Dims& sizes = op.grad_input_group[k].sizes;
    outputs.push_back(grad.new_zeros({sizes.begin(), sizes.end()})
                          .index_add_(0, wrap(op.indices_group[k]), grad));
  }
  return outputs;
}

// This file splits the operands itself, so it calls core to check their shapes first.

Baseline baseline_of(const BatchIndexSelect& op) {
  validate(op);
  at::Tensor out = wrap(op.out);
  const std::vector<Table> parts = split(op.tables, wrap(op.inputs), out);
  const bool permuted = op.tables.permute_output_dim_0_1;
  if (permuted && !parts.empty()) {
    std::int64_t columns = 0;
    for (const Table& part : parts) columns += part.table.size(1);
    out = out.view({op.tables.input_num_indices[0], columns});
  }
  return in_place([=]() mutable {
    Tensors selected;
    for (const Table& part : parts) {
      const at::Tensor rows = part.table.index_select(0, part.indices);
      selected.push_back(permuted ? rows : rows.flatten());
    }
    if (!parts.empty()) at::cat_out(out, selected, permuted ? 1 : 0);
  });
}

Baseline baseline_of(const BatchIndexSelectBackward& op) {
  validate(op);
  const at::Tensor out = wrap(op.grad_inputs);
  return in_place([out, parts = split(op.tables, out, wrap(op.grad))] {
    out.zero_();
    add_rows(parts);
  });
}

Baseline baseline_of(const GroupIndexSelect& op) {
  validate(op);
  std::vector<Table> parts;
  for (std::size_t k = 0; k < op.input_group.size(); ++k) {
    parts.push_back({wrap(op.indices_group[k]), wrap(op.input_group[k]), wrap(op.out[k])});
  }
  return in_place([parts]() mutable {
    for (Table& part : parts) {
      // ATen's out= form needs a contiguous result.
      if (part.gathered.is_contiguous()) {
        at::index_select_out(part.gathered, part.table, 0, part.indices);
      } else {
        part.gathered.copy_(part.table.index_select(0, part.indices));
      }
    }
  });
}

Baseline baseline_of(const GroupIndexSelectBackward& op) {
  validate(op);
  std::vector<Table> parts;
  for (std::size_t k = 0; k < op.grad_group.size(); ++k) {
    parts.push_back(
        {wrap(op.indices_group[k]), wrap(op.grad_input_group[k]), wrap(op.grad_group[k])});
  }
  return in_place([parts] {
    for (const Table& part : parts) part.table.zero_();
    add_rows(parts);
  });
}

}  // namespace assay
