#pragma once

#include "operator.hpp"

namespace assay::torch_ops::group_index_select {

inline void forward(Call& call) {
  const auto [input_group, indices_group] = call.first<2>();
  const std::vector<TensorView> inputs = input_group.views();
  const std::vector<TensorView> indices = indices_group.views();
  GroupIndexSelect op{.input_group = inputs, .indices_group = indices};
  call.run_group(op, op.out);
}

inline void backward(Call& call) {
  const auto [grad_group, indices_group, input_rows] = call.first<3>();
  const std::vector<TensorView> grads = grad_group.views();
  const std::vector<TensorView> indices = indices_group.views();
  const at::DimVector rows = input_rows.integers();
  GroupIndexSelectBackward op{.grad_group = grads, .indices_group = indices, .input_rows = rows};
  call.run_group(op, op.grad_input_group);
}

/// Each member of the first list, with the row count that list argument `kRowSource` gives: the
/// length of a tensor of indices, or a number.
template <std::size_t kRowSource>
void outputs(Call& call) {
  const auto members = call[0].list();
  const auto sources = call[kRowSource].list();
  TORCH_CHECK(sources.size() == members.size(), "the lists of a group differ in length");
  c10::List<at::Tensor> tensors;
  for (std::size_t k = 0; k < members.size(); ++k) {
    const at::Tensor& member = members[k].toTensor();
    TORCH_CHECK(member.dim() > 0, "member ", k, " of the group is 0-D, so it has no rows");
    std::vector<c10::SymInt> sizes = member.sym_sizes().vec();
    sizes[0] = sources[k].isTensor() ? sources[k].toTensor().sym_size(0) : sources[k].toSymInt();
    tensors.push_back(symbolic_tensor(sizes, member.scalar_type()));
  }
  call.add_result(std::move(tensors));
}

/// `saved` holds the indices and the row count of each member in turn.
inline Tensors derivative(const GradNode& node, Tensors& grads, Stack& saved) {
  std::vector<std::size_t> wanted;
  c10::List<at::Tensor> grad_group;
  c10::List<at::Tensor> indices_group;
  std::vector<c10::SymInt> input_rows;
  for (std::size_t k = 0; k < grads.size(); ++k) {
    if (!grads[k].defined() || !node.task_should_compute_output(k)) continue;
    wanted.push_back(k);
    grad_group.push_back(grads[k]);
    indices_group.push_back(saved[2 * k].toTensor());
    input_rows.push_back(saved[2 * k + 1].toSymInt());
  }
  const Stack results = call_op(node.name(), {grad_group, indices_group, input_rows});
  Tensors input_grads(grads.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    input_grads[wanted[i]] = results[0].toListRef()[i].toTensor();
  }
  return input_grads;
}

inline void record(const Arguments& arguments, Results results, GradNode& node) {
  const auto [input_group, indices_group] = arguments.first<2>();
  const auto inputs = input_group.list();
  node.set_derivative(derivative);
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const at::Tensor& input = inputs[k].toTensor();
    if (!input.requires_grad()) continue;
    node.add_input(input);
    node.add_output(results[0].toListRef()[k].toTensor());
    node.save(indices_group.list()[k]);
    node.save(input.sym_size(0));
  }
}

/// Where the samples share their indices, one call takes the batch as part of each row.
inline Stack vmap(const Batch& batch) {
  const auto [group, indices_group] = batch.first<2>();
  const auto has_room = [](const c10::IValue& member) {
    return member.toTensor().dim() > 0 && member.toTensor().dim() < kMaxRank;
  };
  if (batch.any_varies(indices_group.value()) || !std::ranges::all_of(group.list(), has_room)) {
    return loop_and_stack(batch);
  }
  const Stack results = batch.call(map_tensors(batch.values(), [&](const at::Tensor& tensor) {
    return batch.varies(tensor) ? batch.samples_of(tensor).transpose(0, 1) : tensor;
  }));
  const c10::IValue* member = group.list().begin();
  return map_tensors(results, [&](const at::Tensor& result) {
    if (!batch.varies((member++)->toTensor())) return result;
    // Callers may rely on a contiguous output, to take a view of it.
    return batch.batched(result.transpose(0, 1).contiguous());
  });
}

inline constexpr auto kOperators = std::to_array<Operator>({
    {"group_index_select_dim0(Tensor[] input_group, Tensor[] indices_group) -> Tensor[]", forward,
     outputs<1>, vmap, record},
    {"group_index_select_dim0_backward(Tensor[] grad_group, Tensor[] indices_group, "
     "SymInt[] input_rows) -> Tensor[]",
     backward, outputs<2>, vmap},
});

}  // namespace assay::torch_ops::group_index_select
