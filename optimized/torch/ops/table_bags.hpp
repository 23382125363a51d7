#pragma once

#include "operator.hpp"

namespace assay::torch_ops::table_bags {

inline TableBags bags_of(Argument indices, Argument offsets, Argument mode,
                         Argument per_sample_weights) {
  return {indices.view(), offsets.view(), to_table_mode(mode.integer()),
          per_sample_weights.optional_view()};
}

inline void forward(Call& call) {
  const auto [weights, indices, offsets, mode, per_sample_weights] = call.first<5>();
  const std::vector<TensorView> tables = weights.views();
  TableBatchedEmbeddingBag op{tables, bags_of(indices, offsets, mode, per_sample_weights)};
  call.run(op, op.output);
}

inline void backward(Call& call) {
  const auto [grad, indices, offsets, table_rows, table_widths, mode, per_sample_weights] =
      call.first<7>();
  const at::DimVector rows = table_rows.integers(), widths = table_widths.integers();
  TableBatchedEmbeddingBagBackward op{
      grad.view(), bags_of(indices, offsets, mode, per_sample_weights), rows, widths};
  // Each gradient lives as long as its table's `grad`, so they must not share an allocation.
  call.run_group(op, op.grad_weights, false);
}

inline void per_sample_weights_backward(Call& call) {
  const auto [grad, weights, indices, offsets] = call.first<4>();
  const std::vector<TensorView> tables = weights.views();
  TableBatchedEmbeddingBagPerSampleWeightsBackward op{
      grad.view(), tables, {indices.view(), offsets.view()}};
  call.run(op, op.grad_per_sample_weights);
}

inline void quantized(Call& call) {
  const auto [weights, bits, indices, offsets, mode, per_sample_weights] = call.first<6>();
  const std::vector<TensorView> tables = weights.views();
  QuantizedEmbeddingBag op{tables, bits.integer(),
                           bags_of(indices, offsets, mode, per_sample_weights)};
  call.run(op, op.output);
}

inline void update(Call& call) {
  const auto [weights, state, grad, indices, offsets, lr, optimizer, eps, mode,
              per_sample_weights] = call.first<10>();
  const std::vector<OutputView> tables = weights.written_views(), sums = state.written_views();
  call.run(TableBatchedEmbeddingBagUpdate{
      tables, sums, grad.view(), bags_of(indices, offsets, mode, per_sample_weights),
      lr.value().toDouble(), to_optimizer(optimizer.text()), eps.value().toDouble()});
}

/// [samples, the sum of `width_of(a table's second size)`].
template <class WidthOf>
at::SymDimVector pooled_sizes(Argument weights, Argument offsets, const WidthOf& width_of) {
  if (weights.list().empty())
    throw InvalidArgument("weights", " is empty, but there must be a table");
  c10::SymInt width = 0;
  for (const c10::IValue& table : weights.list()) width += width_of(table.toTensor().sym_size(1));
  return {(offsets.tensor().sym_size(0) - 1) / std::ssize(weights.list()), width};
}

inline void forward_outputs(Call& call) {
  const at::SymDimVector sizes = pooled_sizes(call[0], call[2], std::identity());
  call.add_result(symbolic_tensor(sizes, call[0].list()[0].toTensor().scalar_type()));
}

inline void backward_outputs(Call& call) {
  const auto rows = call[3].list(), widths = call[4].list();
  TORCH_CHECK(rows.size() == widths.size(), "table_rows and table_widths differ in length");
  c10::List<at::Tensor> tensors;
  for (std::size_t t = 0; t < rows.size(); ++t) {
    tensors.push_back(symbolic_tensor({rows[t].toSymInt(), widths[t].toSymInt()},
                                      call[0].tensor().scalar_type()));
  }
  call.add_result(std::move(tensors));
}

inline void per_sample_weights_backward_outputs(Call& call) {
  call.add_result(symbolic_tensor(call[2].tensor().sym_sizes(), call[0].tensor().scalar_type()));
}

inline void quantized_outputs(Call& call) {
  const std::int64_t bits = call[1].integer();
  if (bits != 8 && bits != 4 && bits != 2)
    throw InvalidArgument("bits", " = " + std::to_string(bits) + " is not 8, 4 or 2");
  const auto width_of = [bits](const c10::SymInt& bytes) {
    return (bytes + quantized_code_bytes(0, bits)) * (8 / bits);
  };
  call.add_result(symbolic_tensor(pooled_sizes(call[0], call[3], width_of), at::kFloat));
}

/// The inputs are the tables and then the weights of the indices. `saved` holds the indices, the
/// offsets, the mode, those weights, the tables' rows and widths, and perhaps the tables.
inline Tensors derivative(const GradNode& node, Tensors& grads, Stack& saved) {
  const std::size_t count = node.num_outputs() - 1;
  Tensors input_grads(count + 1);
  bool wants_tables = false;
  for (std::size_t t = 0; t < count; ++t)
    wants_tables = wants_tables || node.task_should_compute_output(t);
  if (wants_tables) {
    const Stack results = call_op(
        node.name(), {grads[0], saved[0], saved[1], saved[4], saved[5], saved[2], saved[3]});
    for (std::size_t t = 0; t < count; ++t) {
      if (node.task_should_compute_output(t)) input_grads[t] = results[0].toListRef()[t].toTensor();
    }
  }
  if (node.task_should_compute_output(count)) {
    c10::List<at::Tensor> tables;
    for (std::size_t t = 0; t < count; ++t) tables.push_back(saved[6 + t].toTensor());
    input_grads[count] = call_op(node.forward_name() + "_per_sample_weights_backward",
                                 {grads[0], tables, saved[0], saved[1]})[0]
                             .toTensor();
  }
  return input_grads;
}

inline void record(const Arguments& arguments, Results results, GradNode& node) {
  const auto [weights, indices, offsets, mode, per_sample_weights] = arguments.first<5>();
  std::vector<c10::SymInt> rows, widths;
  for (const c10::IValue& table : weights.list()) {
    node.add_input(table.toTensor());
    rows.push_back(table.toTensor().sym_size(0));
    widths.push_back(table.toTensor().sym_size(1));
  }
  node.add_input(per_sample_weights.present() ? per_sample_weights.tensor() : at::Tensor());
  node.add_output(results[0].toTensor());
  node.set_derivative(derivative, {indices.value(), offsets.value(), mode.value(),
                                   per_sample_weights.value(), rows, widths});
  // Only the gradient of per_sample_weights reads the tables, which may otherwise change in place.
  if (!node.should_compute_output(rows.size())) return;
  for (const c10::IValue& table : weights.list()) node.save(table);
}

inline void record_quantized(const Arguments& arguments, Results results, GradNode& node) {
  record_no_derivative(arguments, results, node);
  node.set_derivative([](const GradNode& node, Tensors&, Stack&) -> Tensors {
    C10_THROW_ERROR(NotImplementedError,
                    node.forward_name() + " is for inference, and has no gradient");
  });
}

/// The offsets follow the indices, which are argument number `Indices`.
template <std::size_t Indices>
Stack vmap_bags(const Batch& batch) {
  if (batch.size().guard_int(__FILE__, __LINE__) > 0) return loop_and_stack(batch);
  Stack sample = sample_of_zeros(batch);
  const at::Tensor offsets = sample[Indices + 1].toTensor();
  if (batch.varies(batch[Indices + 1].tensor()) && offsets.dim() == 1 && offsets.numel() > 0)
    offsets.select(0, -1).fill_(sample[Indices].toTensor().numel());
  return without_samples(batch, std::move(sample));
}

/// Each sample must have tables of its own, as in an ensemble.
inline Stack vmap_update(const Batch& batch) {
  const std::int64_t size = batch.size().guard_int(__FILE__, __LINE__);
  for (const std::size_t list : {0, 1}) {
    const char* const name = list == 0 ? "weights" : "state";
    for (const c10::IValue& member : batch[list].list()) {
      const at::Tensor& tensor = member.toTensor();
      if (!batch.varies(tensor))
        throw InvalidArgument(name, " is written, so vmap must run over each of its tensors");
      if (size > 1 && batch.samples_of(tensor).sym_stride(0) == 0 && tensor.sym_numel() > 0)
        throw InvalidArgument(name, " is written, but the samples of vmap share its memory");
    }
  }
  return size == 0 ? Stack() : loop_and_stack(batch);
}

inline constexpr auto kOperators = std::to_array<Operator>({
    {"table_batched_embedding_bag(Tensor[] weights, Tensor indices, Tensor offsets, int mode=0, "
     "Tensor? per_sample_weights=None) -> Tensor",
     forward, forward_outputs, vmap_bags<1>, record},
    {"table_batched_embedding_bag_backward(Tensor grad, Tensor indices, Tensor offsets, "
     "SymInt[] table_rows, SymInt[] table_widths, int mode=0, Tensor? per_sample_weights=None) "
     "-> Tensor[]",
     backward, backward_outputs, vmap_bags<1>},
    {"table_batched_embedding_bag_per_sample_weights_backward(Tensor grad, Tensor[] weights, "
     "Tensor indices, Tensor offsets) -> Tensor",
     per_sample_weights_backward, per_sample_weights_backward_outputs, vmap_bags<2>},
    {"quantized_embedding_bag(Tensor[] weights, int bits, Tensor indices, Tensor offsets, "
     "int mode=0, Tensor? per_sample_weights=None) -> Tensor",
     quantized, quantized_outputs, vmap_bags<2>, record_quantized},
    {"table_batched_embedding_bag_update(Tensor(a!)[] weights, Tensor(b!)[] state, Tensor grad, "
     "Tensor indices, Tensor offsets, float lr, str optimizer=\"sgd\", float eps=1e-8, int mode=0, "
     "Tensor? per_sample_weights=None) -> ()",
     update, [](Call&) {}, vmap_update, nullptr, nullptr, true},
    // PyTorch cannot trace an op that writes its arguments if one of them is called `mode`.
    {"_table_batched_embedding_bag_update(Tensor(a!)[] weights, Tensor(b!)[] state, Tensor grad, "
     "Tensor indices, Tensor offsets, float lr, str optimizer, float eps, int pooling, "
     "Tensor? per_sample_weights) -> ()",
     update, [](Call&) {}, vmap_update},
});

}  // namespace assay::torch_ops::table_bags
