#pragma once

#include <ATen/functorch/PlumbingHelper.h>
#include <ATen/ops/stack.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <utility>
#include <vector>

#include "call.hpp"

namespace assay::torch_ops {

/// A call under vmap. Its tensors have the shape of one sample.
class Batch : public Arguments {
 public:
  Batch(const c10::OperatorHandle& op, const Stack& stack, const at::functorch::DynamicLayer& layer)
      : Arguments(op, stack), op_(op), level_(layer.layerId()), size_(layer.batchSize()) {}

  const c10::SymInt& size() const { return size_; }

  /// False for a tensor that all samples share.
  bool varies(const at::Tensor& tensor) const {
    return at::functorch::isBatchedAtLevel(tensor, level_);
  }
  bool any_varies(at::ArrayRef<c10::IValue> values) const {
    bool found = false;
    for_each_tensor(values, [&](const at::Tensor& tensor) { found = found || varies(tensor); });
    return found;
  }

  /// A view of all samples of `tensor`, along dim 0.
  at::Tensor samples_of(const at::Tensor& tensor) const {
    const auto [whole, dim] = at::functorch::unwrapTensorAtLevel(tensor, level_);
    if (dim) return whole.movedim(*dim, 0);
    std::vector<c10::SymInt> sizes = whole.sym_sizes().vec();
    sizes.insert(sizes.begin(), size_);
    return whole.expand_symint(sizes);
  }

  /// The reverse of `samples_of`.
  at::Tensor batched(const at::Tensor& samples) const {
    return at::functorch::makeBatched(samples, 0, level_);
  }

  /// Calls the op on tensors that this vmap does not run over.
  Stack call(Stack arguments) const {
    op_.callBoxed(arguments);
    return arguments;
  }

 private:
  c10::OperatorHandle op_;
  std::int64_t level_;
  c10::SymInt size_;
};

/// Gives the results of a call in which some tensor varies.
using VmapRule = Stack (*)(const Batch& batch);

/// For an empty batch. Zeros are valid as indices, and as most offsets.
inline Stack sample_of_zeros(const Batch& batch) {
  return map_tensors(batch.values(), [&](const at::Tensor& tensor) {
    // A sum, so that the results stay in the autograd graph.
    return batch.varies(tensor) ? batch.samples_of(tensor).sum(0, false, tensor.scalar_type())
                                : tensor;
  });
}

/// An empty batch takes the shapes of its results from one sample.
inline Stack without_samples(const Batch& batch, Stack sample) {
  return map_tensors(batch.call(std::move(sample)), [&](const at::Tensor& result) {
    return batch.batched(result.unsqueeze(0).narrow(0, 0, 0));
  });
}

/// Under CPU autocast, stack refuses one of the 16-bit dtypes, and a guard that turns autocast off
/// does not hold inside vmap. The trip through f32 is exact.
inline at::Tensor stacked(std::vector<at::Tensor> samples) {
  const at::ScalarType dtype = samples[0].scalar_type();
  if (c10::isReducedFloatingType(dtype) &&
      !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutocastCPU)) {
    for (at::Tensor& sample : samples) sample = sample.to(at::kFloat);
  }
  return at::stack(samples).to(dtype);
}

/// The rule that suits every op: one call for each sample.
inline Stack loop_and_stack(const Batch& batch) {
  const std::int64_t size = batch.size().guard_int(__FILE__, __LINE__);
  if (size == 0) return without_samples(batch, sample_of_zeros(batch));
  // Both are indexed by tensor, and then by sample.
  std::vector<std::vector<at::Tensor>> inputs;
  std::vector<std::vector<at::Tensor>> outputs;
  for_each_tensor(batch.values(), [&](const at::Tensor& tensor) {
    if (batch.varies(tensor)) inputs.push_back(batch.samples_of(tensor).unbind());
  });
  Stack results;
  for (std::int64_t sample = 0; sample < size; ++sample) {
    auto input = inputs.begin();
    results = batch.call(map_tensors(batch.values(), [&](const at::Tensor& tensor) {
      return batch.varies(tensor) ? (*input++)[sample] : tensor;
    }));
    std::size_t next = 0;
    for_each_tensor(results, [&](const at::Tensor& result) {
      if (sample == 0) outputs.emplace_back();
      outputs[next++].push_back(result);
    });
  }
  auto output = outputs.begin();
  return map_tensors(
      results, [&](const at::Tensor&) { return batch.batched(stacked(std::move(*output++))); });
}

class VmapKernel final : public c10::OperatorKernel {
 public:
  explicit VmapKernel(VmapRule rule) : rule_(rule) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, Stack* stack) const {
    const c10::impl::ExcludeDispatchKeyGuard guard(c10::DispatchKey::FuncTorchBatched);
    const auto layer = at::functorch::maybeCurrentDynamicLayer();
    TORCH_CHECK(layer && layer->key() == at::functorch::TransformType::Vmap,
                op.operator_name().name, ": a tensor has escaped from the vmap that made it");
    const Batch batch(op, *stack, *layer);
    if (!batch.any_varies(batch.values())) return op.callBoxed(stack);
    batch.check_storages();
    try {
      replace_last(*stack, batch.values().size(), rule_(batch));
    } catch (const InvalidArgument& error) {
      batch.raise(error);
    }
  }

 private:
  VmapRule rule_;
};

}  // namespace assay::torch_ops
