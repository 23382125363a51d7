#include "backends/torch_op/op_call.hpp"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

#include "backends/libtorch/recycled_results.hpp"
#include "backends/torch_op/guarded_allocator.hpp"

namespace assay {
namespace {

/// The storage starts at the 64-byte boundary, so a misaligned operand has a storage offset, as a
/// slice of a larger tensor has.
at::Tensor wrap_with_offset(const TensorView& view) {
  const auto bytes = reinterpret_cast<std::uintptr_t>(view.data) % kBaseAlignment;
  return at::for_blob(static_cast<char*>(const_cast<void*>(view.data)) - bytes,
                      aten::array_of(view.sizes))
      .strides(aten::array_of(view.strides))
      .storage_offset(static_cast<std::int64_t>(bytes) / size_of(view.dtype))
      .options(aten::scalar_type_of(view.dtype))
      .target_device(at::kCPU)
      .make_tensor();
}

aten::Tensors wrap_all(const std::vector<TensorView>& views) {
  aten::Tensors tensors;
  std::ranges::transform(views, std::back_inserter(tensors), wrap_with_offset);
  return tensors;
}

c10::IValue boxed(const NamedValue& argument) {
  if (const auto* view = std::get_if<TensorView>(&argument.value)) return wrap_with_offset(*view);
  if (const auto* views = std::get_if<std::vector<TensorView>>(&argument.value)) {
    return wrap_all(*views);
  }
  const auto* const option = std::get_if<OptionValue>(&argument.value);
  if (option == nullptr) return {};
  return std::visit([](const auto& value) { return c10::IValue(value); }, *option);
}

/// The tensors before the first value that is None or undefined.
aten::Tensors leading_tensors(const torch::jit::Stack& values) {
  aten::Tensors tensors;
  for (const c10::IValue& value : values) {
    if (value.isTensorList()) {
      std::ranges::move(value.toTensorVector(), std::back_inserter(tensors));
    } else if (value.isTensor() && value.toTensor().defined()) {
      tensors.push_back(value.toTensor());
    } else {
      break;
    }
  }
  return tensors;
}

aten::Tensors sparse_entries(const at::Tensor& gradient) {
  if (!gradient.is_sparse() || gradient.sparse_dim() != 1 ||
      (gradient.is_coalesced() && gradient._nnz() > 0)) {
    throw Declined("its gradient is not an uncoalesced sparse tensor");
  }
  return {gradient._indices().select(0, 0), gradient._values()};
}

}  // namespace

OpCall::OpCall(c10::OperatorHandle op, const Invocation& invocation, bool guarded)
    : op_(std::move(op)),
      guarded_(guarded),
      result_dtype_(invocation.result_dtype),
      output_gradients_(wrap_all(invocation.output_gradients)),
      differentiates_(!invocation.variables.empty()),
      sparse_(invocation.sparse) {
  for (const c10::Argument& argument : op_.schema().arguments()) {
    const auto given = std::ranges::find(invocation.arguments, argument.name(), &NamedValue::name);
    arguments_.push_back(given != invocation.arguments.end() ? boxed(*given)
                                                             : argument.default_value().value());
  }
  for (const std::string& name : invocation.variables) {
    const c10::IValue& variable = arguments_.at(op_.schema().argumentIndexWithName(name).value());
    std::ranges::move(leading_tensors({variable}), std::back_inserter(variables_));
  }
  for (const at::Tensor& variable : variables_) variable.set_requires_grad(true);
}

void OpCall::run() {
  const RecycledResults recycled([&] { results_.clear(); });
  if (!guarded_) return run_unguarded();
  const GuardedAllocations allocations(result_dtype_);
  const auto check_guards = [&] {
    if (const auto stray_write = allocations.find_stray_write()) {
      throw FatalFault(FailureKind::Memory, *stray_write);
    }
  };
  try {
    run_unguarded();
  } catch (const std::exception&) {
    // An op that rejects its input is still checked for stray writes.
    check_guards();
    throw;
  }
  check_guards();
}

void OpCall::run_unguarded() {
  aten::keep_thread_count();
  try {
    torch::jit::Stack stack = arguments_;
    op_.callBoxed(stack);
    results_ = leading_tensors(stack);
    if (differentiates_) results_ = gradients(results_);
  } catch (const c10::NotImplementedError& error) {
    // The op's author declines a case. ATen raises the same type when it lacks a dtype or a device.
    const std::string message = error.what_without_backtrace();
    if (message.find(" not implemented for '") != std::string::npos ||
        message.starts_with("Could not run '")) {
      throw std::runtime_error(message);
    }
    throw Declined(message);
  } catch (const c10::Error& error) {
    throw std::runtime_error(error.what_without_backtrace());
  }
}

aten::Tensors OpCall::gradients(const aten::Tensors& outputs) const {
  aten::Tensors roots, seeds;
  for (std::size_t i = 0; i < std::min(outputs.size(), output_gradients_.size()); ++i) {
    if (!outputs[i].requires_grad()) continue;
    roots.push_back(outputs[i]);
    seeds.push_back(output_gradients_[i]);
  }
  if (roots.empty()) return {};
  aten::Tensors found = torch::autograd::grad(roots, variables_, seeds, false, false, true);
  if (std::ranges::none_of(found, &at::Tensor::defined)) return {};
  if (sparse_) return sparse_entries(found.front());
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (!found[i].defined()) found[i] = at::zeros_like(variables_[i]);
  }
  return found;
}

std::vector<TensorView> OpCall::results() {
  std::vector<TensorView> views;
  for (at::Tensor& result : results_) {
    result = result.detach().to_dense().cpu().resolve_neg();
    views.push_back(aten::view_of(result));
  }
  return views;
}

}  // namespace assay
