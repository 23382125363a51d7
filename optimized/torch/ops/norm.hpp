#pragma once

#include "operator.hpp"

namespace assay::torch_ops::norm {

/// layer_norm has `bias` after `weight`, which moves its later arguments by one.
constexpr std::size_t kWeight = 1, kBias = 2;
constexpr std::size_t eps_position(NormKind kind) { return kind == NormKind::Rms ? 2 : 3; }

template <class Op>
Op with_inputs(NormKind kind, const Call& call) {
  return {.kind = kind,
          .self = call[0].view(),
          .weight = call[kWeight].optional_view(),
          .bias = kind == NormKind::Rms ? std::nullopt : call[kBias].optional_view(),
          .eps = call[eps_position(kind)].value().toDouble()};
}

template <NormKind kKind>
void forward(Call& call) {
  auto op = with_inputs<Norm>(kKind, call);
  call.run(op, op.out);
}

template <NormKind kKind>
void backward(Call& call) {
  auto op = with_inputs<NormBackward>(kKind, call);
  op.grad_out = call[eps_position(kKind) + 1].view();
  if (kKind == NormKind::Rms) return call.run(op, op.grad_self, op.grad_weight);
  call.run(op, op.grad_self, op.grad_weight, op.grad_bias);
}

template <NormKind kKind>
void symbolic_gradients(Call& call) {
  shaped_like<0>(call);
  const at::Tensor& self = call[0].tensor();
  for (std::size_t i = kWeight; i < eps_position(kKind); ++i) {
    const c10::SymInt length = call[i].present() ? self.sym_size(-1) : 0;
    call.add_result(symbolic_tensor({length}, self.scalar_type()));
  }
}

/// `saved` holds the arguments of the forward op.
inline Tensors derivative(const GradNode& node, Tensors& grads, Stack& saved) {
  saved.emplace_back(std::move(grads[0]));
  const Stack results = call_op(node.name(), std::move(saved));
  Tensors gradients(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (node.task_should_compute_output(i)) gradients[i] = results[i].toTensor();
  }
  return gradients;
}

template <NormKind kKind>
void record(const Arguments& arguments, Results results, GradNode& node) {
  for (std::size_t i = 0; i < eps_position(kKind); ++i)
    node.add_input(arguments[i].present() ? arguments[i].tensor() : at::Tensor());
  node.add_output(results[0].toTensor());
  node.set_derivative(derivative);
  for (std::size_t i = 0; i <= eps_position(kKind); ++i) {
    const bool is_unused = kKind == NormKind::Layer && i == kBias && !node.should_compute_output(i);
    node.save(is_unused ? c10::IValue() : arguments[i].value());
  }
}

/// One call, with the batch as dim 0, if the samples share the weight and the bias.
inline Stack batch_of_rows(const Batch& batch) {
  const at::Tensor& self = batch[0].tensor();
  if (batch.any_varies(batch.values().slice(1)) || self.dim() == 0 || self.dim() >= kMaxRank)
    return loop_and_stack(batch);
  Stack arguments = batch.values().vec();
  arguments[0] = batch.samples_of(self);
  return {batch.batched(batch.call(std::move(arguments))[0].toTensor())};
}

/// As PyTorch's norms on CUDA. On the CPU, only a call that mixes dtypes, such as a bf16 input
/// with the f32 weight of a module.
inline bool runs_in_f32(const Arguments& arguments, at::DeviceType device) {
  bool is_mixed = false;
  for_each_tensor(arguments.values(), [&](const at::Tensor& tensor) {
    is_mixed = is_mixed || tensor.scalar_type() != arguments[0].tensor().scalar_type();
  });
  return is_mixed || device == at::kCUDA;
}

inline constexpr auto kOperators = std::to_array<Operator>({
    {"rms_norm(Tensor self, Tensor? weight=None, float eps=1e-6) -> Tensor", forward<NormKind::Rms>,
     shaped_like<0>, batch_of_rows, record<NormKind::Rms>, runs_in_f32},
    {"layer_norm(Tensor self, Tensor? weight=None, Tensor? bias=None, float eps=1e-5) -> Tensor",
     forward<NormKind::Layer>, shaped_like<0>, batch_of_rows, record<NormKind::Layer>, runs_in_f32},
    {"rms_norm_backward(Tensor self, Tensor? weight, float eps, Tensor grad_out) "
     "-> (Tensor, Tensor)",
     backward<NormKind::Rms>, symbolic_gradients<NormKind::Rms>},
    {"layer_norm_backward(Tensor self, Tensor? weight, Tensor? bias, float eps, Tensor grad_out) "
     "-> (Tensor, Tensor, Tensor)",
     backward<NormKind::Layer>, symbolic_gradients<NormKind::Layer>},
});

}  // namespace assay::torch_ops::norm
