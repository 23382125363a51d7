#include <ATen/TensorOperators.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_embedding_bag_forward_only.h>
#include <ATen/ops/_unique.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/repeat_interleave.h>
#include <ATen/ops/zeros.h>

#include "backends/libtorch/aten.hpp"
#include "ops/table_bags/table_bags.hpp"

namespace assay {
namespace ops::table_bags {
namespace {

using namespace aten;

/// One table's share of the bags.
struct TablePart {
  at::Tensor indices;
  at::Tensor offsets;  ///< From 0, with the last one.
  std::optional<at::Tensor> weights;
  bool is_mean;

  at::Tensor sizes() const { return offsets.diff(); }

  /// The sample of each entry.
  at::Tensor samples() const { return at::repeat_interleave(sizes().to(at::kLong)); }

  /// `rows` has one row for each entry.
  at::Tensor pool(at::Tensor rows) const {
    if (weights) rows = rows * weights->unsqueeze(1);
    const at::Tensor sums =
        rows.new_zeros({offsets.numel() - 1, rows.size(1)}).index_add_(0, samples(), rows);
    return is_mean ? sums / sizes().clamp_min(1).unsqueeze(1) : sums;
  }

  /// What each entry adds to its row's gradient.
  at::Tensor terms(const at::Tensor& grad) const {
    const at::Tensor shares = is_mean ? grad / sizes().clamp_min(1).unsqueeze(1) : grad;
    at::Tensor rows = shares.index_select(0, samples());
    return weights ? rows.mul_(weights->unsqueeze(1)) : rows;
  }
};

std::vector<TablePart> split_by_table(const TableBags& bags, std::int64_t tables) {
  const at::Tensor indices = wrap(bags.indices), offsets = wrap(bags.offsets);
  const at::Tensor starts = offsets.cpu().to(at::kLong).contiguous();
  const auto* const all = starts.const_data_ptr<std::int64_t>();
  const std::int64_t batch = bags.count() / tables;
  std::vector<TablePart> parts;
  for (std::int64_t t = 0; t < tables; ++t) {
    const std::int64_t begin = all[t * batch], end = all[(t + 1) * batch];
    parts.push_back({indices.slice(0, begin, end).contiguous(),
                     (offsets.narrow(0, t * batch, batch + 1) - begin).to(indices.scalar_type()),
                     std::nullopt, bags.mode == BagMode::Mean});
    if (bags.per_sample_weights)
      parts.back().weights = wrap(*bags.per_sample_weights).slice(0, begin, end).contiguous();
  }
  return parts;
}

/// LibTorch has none of these ops, so nothing of it would check the arguments as a whole. The views
/// may point at a GPU's memory.
template <class Op>
void check_arguments(Op op) {
  validate(op);
  const at::Tensor indices = wrap(op.bags.indices).cpu(), offsets = wrap(op.bags.offsets).cpu();
  op.bags.indices = view_of(indices);
  op.bags.offsets = view_of(offsets);
  validate_values(op);
}

template <class View>
Tensors wrap_all(std::span<const View> views) {
  Tensors tensors;
  for (const View& view : views) tensors.push_back(wrap(view));
  return tensors;
}

/// Each table's columns of `grad`.
Tensors split_columns(const at::Tensor& grad, const Tensors& tables) {
  std::vector<std::int64_t> widths;
  for (const at::Tensor& table : tables) widths.push_back(table.size(1));
  return grad.split_with_sizes(widths, 1);
}

at::Tensor decode(const at::Tensor& rows, std::int64_t bits) {
  const std::int64_t end = quantized_code_bytes(rows.size(1), bits);
  const at::Tensor pairs = rows.slice(1, end)
                               .clone(at::MemoryFormat::Contiguous)
                               .flatten()
                               .view(scalar_type_of(quantized_scale_dtype(bits)))
                               .view({rows.size(0), 2})
                               .to(at::kDouble);
  const at::Tensor shifts = at::arange(0, 8, bits, rows.options());
  const at::Tensor codes =
      rows.slice(1, 0, end).unsqueeze(2).bitwise_right_shift(shifts).bitwise_and((1 << bits) - 1);
  return codes.flatten(1).to(at::kDouble) * pairs.slice(1, 0, 1) + pairs.slice(1, 1);
}

/// `weights` and `state` change in place, and `grad` has the dtype in which the step is computed.
void step_table(const TableBatchedEmbeddingBagUpdate& op, const TablePart& part,
                const at::Tensor& grad, const at::Tensor& weights, const at::Tensor& state) {
  const auto [unique, places] = at::_unique(part.indices, true, true);
  const at::Tensor rows = unique.to(at::kLong);
  const at::Tensor old = weights.index_select(0, rows);
  if (old.numel() == 0) return;
  at::Tensor g = grad.new_zeros(old.sizes()).index_add_(0, places, part.terms(grad));
  if (op.optimizer != Optimizer::Sgd) {
    const at::Tensor gain = op.optimizer == Optimizer::Adagrad ? g * g : (g * g).mean(1);
    const at::Tensor total = state.index_select(0, rows) + gain;
    state.index_copy_(0, rows, total.to(state.scalar_type()));
    g.div_(total.sqrt().add_(op.eps).view({rows.numel(), -1}));
  }
  weights.index_copy_(0, rows, (old - g.mul_(op.lr)).to(weights.scalar_type()));
}

Tensors sample_weight_gradients(const std::vector<TablePart>& parts, const Tensors& tables,
                                const at::Tensor& grad) {
  const Tensors grads = split_columns(grad, tables);
  Tensors dots;
  for (std::size_t t = 0; t < parts.size(); ++t) {
    dots.push_back(
        parts[t].terms(grads[t]).mul_(tables[t].index_select(0, parts[t].indices)).sum(1));
  }
  return {at::cat(dots)};
}

}  // namespace
}  // namespace ops::table_bags

aten::Tensors oracle_of(const TableBatchedEmbeddingBag& op) {
  aten::Tensors pooled;
  for (const auto& part : ops::table_bags::split_by_table(op.bags, std::ssize(op.weights))) {
    const at::Tensor table = aten::wrap(op.weights[pooled.size()]);
    pooled.push_back(part.pool(table.index_select(0, part.indices).to(at::kDouble)));
  }
  return {at::cat(pooled, 1)};
}

aten::Tensors oracle_of(const QuantizedEmbeddingBag& op) {
  aten::Tensors pooled;
  for (const auto& part : ops::table_bags::split_by_table(op.bags, std::ssize(op.weights))) {
    const at::Tensor rows = aten::wrap(op.weights[pooled.size()]).index_select(0, part.indices);
    pooled.push_back(part.pool(ops::table_bags::decode(rows, op.bits)));
  }
  return {at::cat(pooled, 1)};
}

aten::Tensors oracle_of(const TableBatchedEmbeddingBagBackward& op) {
  const aten::Tensors grads =
      aten::upcast(op.grad).split_with_sizes({op.table_widths.data(), op.table_widths.size()}, 1);
  aten::Tensors sums;
  for (const auto& part : ops::table_bags::split_by_table(op.bags, std::ssize(grads))) {
    const std::size_t t = sums.size();
    sums.push_back(at::zeros({op.table_rows[t], op.table_widths[t]}, at::kDouble)
                       .index_add_(0, part.indices, part.terms(grads[t])));
  }
  return sums;
}

aten::Tensors oracle_of(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op) {
  using namespace ops::table_bags;
  return sample_weight_gradients(split_by_table(op.bags, std::ssize(op.weights)),
                                 wrap_all(op.weights), aten::upcast(op.grad));
}

aten::Tensors oracle_of(const TableBatchedEmbeddingBagUpdate& op) {
  using namespace ops::table_bags;
  aten::Tensors results;
  for (const std::span<const OutputView> list : {op.weights, op.state}) {
    for (const OutputView& view : list)
      results.push_back(
          aten::wrap(view).to(at::kDouble, false, true, at::MemoryFormat::Contiguous));
  }
  const aten::Tensors grads = split_columns(aten::upcast(op.grad), wrap_all(op.weights));
  const std::vector<TablePart> parts = split_by_table(op.bags, std::ssize(op.weights));
  for (std::size_t t = 0; t < parts.size(); ++t) {
    step_table(op, parts[t], grads[t], results[t],
               op.state.empty() ? at::Tensor() : results[parts.size() + t]);
  }
  return results;
}

// The baselines get each table's indices and offsets apart, as a model of single tables has them.

aten::Baseline baseline_of(const TableBatchedEmbeddingBag& op) {
  using namespace ops::table_bags;
  check_arguments(op);
  return {[parts = split_by_table(op.bags, std::ssize(op.weights)), tables = wrap_all(op.weights),
           empty = aten::wrap(op.output).new_empty({op.output.sizes[0], 0})] {
    aten::Tensors pooled;
    for (std::size_t t = 0; t < parts.size(); ++t) {
      const TablePart& part = parts[t];
      // LibTorch raises on a table with no columns.
      if (tables[t].size(1) == 0) continue;
      pooled.push_back(std::get<0>(
          at::_embedding_bag_forward_only(tables[t], part.indices, part.offsets, false,
                                          part.is_mean ? 1 : 0, false, part.weights, true)));
    }
    return aten::Tensors{pooled.empty() ? empty : at::cat(pooled, 1)};
  }};
}

aten::Baseline baseline_of(const QuantizedEmbeddingBag& op) {
  using namespace ops::table_bags;
  check_arguments(op);
  const std::string name = fmt::format("quantized::embedding_bag_{}_rowwise_offsets",
                                       op.bits == 8 ? "byte" : std::to_string(op.bits) + "bit");
  aten::Tensors tables = wrap_all(op.weights);
  // These ops take a table's address and ignore its strides.
  for (at::Tensor& table : tables) table = table.contiguous();
  return {[parts = split_by_table(op.bags, std::ssize(op.weights)), tables, bits = op.bits,
           handle = c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), ""),
           empty = aten::wrap(op.output).new_empty({op.output.sizes[0], 0})] {
    aten::Tensors pooled;
    for (std::size_t t = 0; t < parts.size(); ++t) {
      const TablePart& part = parts[t];
      if (quantized_width(tables[t].size(1), bits) == 0) continue;
      std::vector<c10::IValue> stack{tables[t], part.indices, part.offsets,  false, 0,
                                     false,     part.weights, c10::IValue(), true};
      handle.callBoxed(stack);
      pooled.push_back(stack.front().toTensor());
      // They also ignore `mode`.
      if (part.is_mean) pooled.back().div_(part.sizes().clamp_min(1).unsqueeze(1));
    }
    return aten::Tensors{pooled.empty() ? empty : at::cat(pooled, 1)};
  }};
}

aten::Baseline baseline_of(const TableBatchedEmbeddingBagBackward& op) {
  using namespace ops::table_bags;
  check_arguments(op);
  return aten::in_place([parts = split_by_table(op.bags, std::ssize(op.grad_weights)),
                         outs = wrap_all(op.grad_weights), grad = aten::wrap(op.grad)] {
    const aten::Tensors grads = split_columns(aten::widen(grad), outs);
    for (std::size_t t = 0; t < parts.size(); ++t) {
      const bool is_wide = outs[t].scalar_type() == grads[t].scalar_type();
      const at::Tensor sums = is_wide ? outs[t].zero_() : grads[t].new_zeros(outs[t].sizes());
      sums.index_add_(0, parts[t].indices, parts[t].terms(grads[t]));
      if (!is_wide) outs[t].copy_(sums);
    }
  });
}

aten::Baseline baseline_of(const TableBatchedEmbeddingBagPerSampleWeightsBackward& op) {
  using namespace ops::table_bags;
  check_arguments(op);
  return {[parts = split_by_table(op.bags, std::ssize(op.weights)), tables = wrap_all(op.weights),
           grad = aten::wrap(op.grad)] {
    return aten::Tensors{
        sample_weight_gradients(parts, tables, aten::widen(grad))[0].to(grad.scalar_type())};
  }};
}

aten::Baseline baseline_of(const TableBatchedEmbeddingBagUpdate& op) {
  using namespace ops::table_bags;
  check_arguments(op);
  return aten::in_place([op, parts = split_by_table(op.bags, std::ssize(op.weights)),
                         tables = wrap_all(op.weights), state = wrap_all(op.state),
                         grad = aten::wrap(op.grad)] {
    const aten::Tensors grads = split_columns(aten::widen(grad), tables);
    for (std::size_t t = 0; t < parts.size(); ++t) {
      step_table(op, parts[t], grads[t], tables[t],
                 op.optimizer == Optimizer::Sgd ? at::Tensor() : state[t]);
    }
  });
}

}  // namespace assay
