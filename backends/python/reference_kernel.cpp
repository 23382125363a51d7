#include "backends/python/reference_kernel.hpp"

#include <algorithm>

#include "backends/libtorch/libtorch.hpp"
#include "backends/loaders.hpp"
#include "backends/python/session.hpp"
#include "harness/op/op_set.hpp"

namespace assay {
namespace {

/// Several kernels under one SPEC. The first that has an op computes it.
class CombinedKernel : public Kernel {
 public:
  CombinedKernel(std::string spec, Kernels parts)
      : Kernel(std::move(spec), false), parts_(std::move(parts)) {}

  bool differentiates(const Op& op) const override {
    return part_for(op) != nullptr && part_for(op)->differentiates(op);
  }
  std::optional<Support> support(const Op& op) const override {
    return part_for(op) != nullptr ? part_for(op)->support(op) : std::nullopt;
  }
  std::optional<int> other_process() const override { return parts_.front()->other_process(); }
  const TorchDevice* torch_device() const override { return parts_.front()->torch_device(); }
  PreparedCall prepare(const Call& call) override {
    return part_for(*call.test_case->op)->prepare(call);
  }

 private:
  Kernel* part_for(const Op& op) const {
    const auto found = std::ranges::find_if(
        parts_, [&](const auto& part) { return part->support(op).has_value(); });
    return found == parts_.end() ? nullptr : found->get();
  }

  Kernels parts_;
};

bool takes_part(const Op& op, const LoadRequest& request, bool is_compiled) {
  // LibTorch itself has a built-in op, though only on the CPU.
  if (!op.is_declared && !is_compiled && request.options.device.empty()) return false;
  const auto names_it = [&](const std::string& name) {
    const Op& named = request.ops.find(name);
    return &named == &op || (named.gradient_of && named.gradient_of->forward == &op);
  };
  return op.is_users() || std::ranges::any_of(request.options.ops, names_it) ||
         std::ranges::any_of(request.options.compared_ops, names_it);
}

Kernels load_references(const std::string& spec, const std::string& prefix,
                        const LoadRequest& request) {
  Kernels parts;
  const std::vector<const Op*>& ops = request.ops.all();
  for (const Op* op : ops) {
    const auto* const defined = dynamic_cast<const HasPythonReference*>(op);
    if (defined == nullptr || op->gradient_of || !takes_part(*op, request, spec == kCompiledSpec))
      continue;
    KernelOptions options = request.options;
    options.ops = {op->name};
    options.narrowing = {};
    options.bound_names = {};
    auto function = find_reference(defined->definition_file(), prefix + op->name, options);
    options.grad = options.grad && std::ranges::any_of(ops, [&](const Op* other) {
                     return other->gradient_of && other->gradient_of->forward == op;
                   });
    std::ranges::move(
        make_user_kernel(spec, op->name, std::move(function), {"", options, request.ops}),
        std::back_inserter(parts));
  }
  return parts;
}

}  // namespace

Kernels load_libtorch_kernel(const LoadRequest& request) {
  Kernels parts = load_references("libtorch", "eager:", request);
  if (parts.empty()) return single_kernel(make_libtorch_kernel());
  // A run with declared ops is about those, unless --op names a built-in one too.
  const auto is_built_in = [&](const std::string& op) { return !request.ops.find(op).is_declared; };
  // One kernel runs on one device, and assay's LibTorch has only the CPU.
  if (request.options.device.empty() &&
      (request.options.timed || std::ranges::any_of(request.options.ops, is_built_in)))
    parts.push_back(make_libtorch_kernel());
  return single_kernel(std::make_unique<CombinedKernel>("libtorch", std::move(parts)));
}

Kernels load_compiled_kernel(const LoadRequest& request) {
  const std::string spec(kCompiledSpec);
  Kernels parts = load_references(spec, "compiled:", request);
  if (parts.empty())
    throw UsageError(
        "the kernel 'compiled' has only declared ops. Name one of the catalogue with "
        "--op, or give a file to --define.");
  return single_kernel(std::make_unique<CombinedKernel>(spec, std::move(parts)));
}

std::shared_ptr<void> start_reference_hosts(const LoadRequest& request) {
  const auto hosts = std::make_shared<std::vector<std::shared_ptr<PythonHost>>>();
  for (const Op* op : request.ops.all()) {
    const auto* const defined = dynamic_cast<const HasPythonReference*>(op);
    if (defined != nullptr && takes_part(*op, request, false))
      hosts->push_back(host_for(defined->definition_file(), request.options, PythonRole::Baseline));
  }
  return hosts;
}

std::string reference_kernel_flags(const KernelOptions& options) {
  return device_flag(options) + (options.grad ? " --grad" : "");
}

}  // namespace assay
