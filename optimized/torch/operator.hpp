#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <torch/library.h>

#include <memory>
#include <string>
#include <utility>

#include "autocast.hpp"
#include "autograd.hpp"
#include "call.hpp"
#include "in_place.hpp"
#include "lazy_tensors.hpp"
#include "vmap.hpp"

// Every kernel is boxed, that is, works on the dispatcher's stack. Calls from Python arrive that
// way, so this is their shortest path, and one kernel class serves every schema.
namespace assay::torch_ops {

struct Operator {
  const char* schema;
  /// Runs on CPU tensors, and on Meta tensors of known size, so that both get the same checks.
  void (*kernel)(Call& call);
  /// Gives the outputs where sizes are symbolic. Checking those would fix their values in the
  /// compiled graph, so checks wait until it runs.
  void (*symbolic_outputs)(Call& call);
  VmapRule vmap = loop_and_stack;
  /// Links a finished call into the autograd graph.
  void (*record)(const Arguments& arguments, Results results,
                 GradNode& node) = record_no_derivative;
  /// Null if autocast leaves every call alone.
  AutocastRule runs_in_f32 = nullptr;
  /// torch.compile sees the op that has this one's name with an underscore in front.
  bool has_traced_twin = false;
};

inline bool has_symbolic_size(at::ArrayRef<c10::IValue> values) {
  return std::ranges::any_of(values, [](const c10::IValue& value) {
    if (value.isTensor())
      return value.toTensor().unsafeGetTensorImpl()->has_symbolic_sizes_strides();
    return value.isList() ? has_symbolic_size(value.toListRef()) : value.isSymInt();
  });
}

/// The device of the first CUDA tensor. All other tensors must be on it too.
inline at::Device gpu_of(at::ArrayRef<c10::IValue> values) {
  at::Device device = at::kCPU;
  for_each_tensor(values, [&](const at::Tensor& tensor) {
    if (device.is_cpu() && tensor.is_cuda()) device = tensor.device();
  });
  return device;
}

class BackendKernel final : public c10::OperatorKernel {
 public:
  BackendKernel(const Operator& definition, at::DeviceType backend)
      : definition_(definition), backend_(backend) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, Stack* stack) const {
    const bool meta = backend_ == at::kMeta;
    Call call(op, *stack, meta,
              backend_ == at::kCUDA ? gpu_of(Arguments(op, *stack).values()) : at::kCPU);
    try {
      const bool symbolic = meta && has_symbolic_size(call.values());
      (symbolic ? definition_.symbolic_outputs : definition_.kernel)(call);
    } catch (const InvalidArgument& error) {
      call.raise(error);
    }
    call.finish(*stack);
  }

 private:
  Operator definition_;
  at::DeviceType backend_;
};

class AutogradKernel final : public c10::OperatorKernel {
 public:
  explicit AutogradKernel(const Operator& definition) : definition_(definition) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) const {
    const at::ArrayRef<c10::IValue> values = Arguments(op, *stack).values();
    bool requires_grad = false;
    for_each_tensor(values, [&](const at::Tensor& tensor) {
      check_no_tangent(op, tensor);
      requires_grad = requires_grad || tensor.requires_grad();
    });
    if (!requires_grad || !c10::GradMode::is_enabled()) return redispatch(op, keys, stack);

    const Stack inputs = values.vec();
    redispatch(op, keys, stack);
    const auto node = make_node<GradNode>(op);
    definition_.record({op, inputs}, torch::jit::last(*stack, op.schema().returns().size()), *node);
    announce_node(node);
  }

 private:
  static void redispatch(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
  }

  Operator definition_;
};

inline void call_traced_twin(const c10::OperatorHandle& op, Stack* stack) {
  std::string name = op.operator_name().name;
  name.insert(name.rfind(':') + 1, "_");
  c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), "").callBoxed(stack);
}

inline void define(torch::Library& library, const Operator& definition) {
  const std::string schema = definition.schema;
  const std::string name = schema.substr(0, schema.find('('));
  // flexible_layout tells Inductor that any strides will do, so that it copies no input.
  library.def(definition.schema, {at::Tag::pt2_compliant_tag, at::Tag::flexible_layout});

  const auto add = [&](c10::DispatchKey key, auto kernel) {
    library.impl(name.c_str(),
                 torch::dispatch(key, torch::CppFunction::makeFromBoxedFunctor(std::move(kernel))));
  };
  add(c10::DispatchKey::CPU, std::make_unique<BackendKernel>(definition, at::kCPU));
#ifdef ASSAY_HAS_CUDA
  add(c10::DispatchKey::CUDA, std::make_unique<BackendKernel>(definition, at::kCUDA));
#endif
  add(c10::DispatchKey::Meta, std::make_unique<BackendKernel>(definition, at::kMeta));
  const auto add_function = [&](c10::DispatchKey key, torch::CppFunction function) {
    library.impl(name.c_str(), torch::dispatch(key, std::move(function)));
  };
  using Function = torch::CppFunction;
  const bool writes_arguments = schema.find('!') != std::string::npos;
  if (writes_arguments) {
    add_function(c10::DispatchKey::Autograd,
                 Function::makeFromBoxedFunction<step_outside_autograd>());
    add_function(c10::DispatchKey::ADInplaceOrView,
                 Function::makeFromBoxedFunction<count_new_versions>());
  } else {
    add(c10::DispatchKey::Autograd, std::make_unique<AutogradKernel>(definition));
  }
  add(c10::DispatchKey::FuncTorchBatched, std::make_unique<VmapKernel>(definition.vmap));
  for (const auto key : {c10::DispatchKey::Negative, c10::DispatchKey::ZeroTensor}) {
    add_function(key, writes_arguments ? Function::makeFromBoxedFunction<resolve_lazy_inputs>()
                                       : Function::makeFromBoxedFunction<resolve_lazy_tensors>());
  }
  if (definition.runs_in_f32 != nullptr) {
    for (const auto& [key, device] : {std::pair(c10::DispatchKey::AutocastCPU, at::kCPU),
                                      std::pair(c10::DispatchKey::AutocastCUDA, at::kCUDA)}) {
      add(key, std::make_unique<AutocastKernel>(definition.runs_in_f32, device, key));
    }
  }
  if (definition.has_traced_twin) {
    // The kernels above come first, so only tracing and other devices get here.
    return add_function(c10::DispatchKey::CompositeImplicitAutograd,
                        Function::makeFromBoxedFunction<call_traced_twin>());
  }
  // An empty group has no tensor to choose a back end by. Other devices and layouts land here too,
  // and get an error that names the argument.
  add(c10::DispatchKey::CompositeExplicitAutograd,
      std::make_unique<BackendKernel>(definition, at::kCPU));
}

}  // namespace assay::torch_ops
