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

/// Without --op, a run is about its declared ops, or else about those of the other kernels.
bool wants_compiled_built_in(const Op& op, const KernelOptions& options) {
  if (op.is_declared) return false;
  if (!options.ops.empty()) return std::ranges::count(options.ops, op.name) > 0;
  return options.definitions.empty() &&
         (options.compared_ops.empty() || std::ranges::count(options.compared_ops, op.name) > 0);
}

bool takes_part(const Op& op, const LoadRequest& request, bool is_compiled) {
  if (is_compiled && wants_compiled_built_in(op, request.options)) return true;
  // LibTorch itself has a built-in op, though only on the CPU.
  if (!op.is_declared && !is_compiled && request.options.device.empty()) return false;
  const auto names_it = [&](const std::string& name) {
    const Op& named = request.ops.find(name);
    return &named == &op || (named.gradient_of && named.gradient_of->forward == &op);
  };
  return op.is_users() || std::ranges::any_of(request.options.ops, names_it) ||
         std::ranges::any_of(request.options.compared_ops, names_it);
}

/// Without the flags that describe the user's kernels.
KernelOptions options_for(const Op& op, const LoadRequest& request) {
  KernelOptions options = request.options;
  options.ops = {op.name};
  options.narrowing = {};
  options.bound_names = {};
  return options;
}

Kernels load_references(const std::string& spec, const std::string& prefix,
                        const LoadRequest& request) {
  Kernels parts;
  const std::vector<const Op*>& ops = request.ops.all();
  for (const Op* op : ops) {
    const auto* const defined = dynamic_cast<const HasPythonReference*>(op);
    if (defined == nullptr || op->gradient_of || !takes_part(*op, request, spec != "libtorch"))
      continue;
    KernelOptions options = options_for(*op, request);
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

void add_compiled_formulas(const std::string& spec, const LoadRequest& request, Kernels& parts) {
  std::vector<const Op*> ops = request.ops.all();
  std::erase_if(ops, [&](const Op* op) { return !wants_compiled_built_in(*op, request.options); });
  if (ops.empty()) return;
  std::shared_ptr<PythonSession> session;
  std::vector<std::string> formulas;
  try {
    session = PythonSession::of(kCataloguePath, request.options, PythonRole::Baseline);
    session->ask({{"action", "list_formulas"}}).at("ops").get_to(formulas);
  } catch (const std::runtime_error& error) {
    throw UsageError(spec + ": " + error.what());
  }
  for (const Op* op : ops) {
    if (std::ranges::count(formulas, op->name) == 0) continue;
    KernelOptions options = options_for(*op, request);
    options.grad = false;
    auto function = find_reference(kCataloguePath, "formula:" + op->name, options);
    std::ranges::move(
        make_user_kernel(spec, op->name, std::move(function), {"", options, request.ops}),
        std::back_inserter(parts));
  }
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
  std::string spec(kCompiledSpec);
  KernelOptions options = request.options;
  if (!request.target.empty()) {
    options.device = request.target;
    spec += ":" + options.device;
  }
  const LoadRequest on_device{"", options, request.ops};
  Kernels parts = load_references(spec, "compiled:", on_device);
  add_compiled_formulas(spec, on_device, parts);
  if (parts.empty()) {
    throw UsageError(
        "the kernel '" + spec +
        "' has none of these ops. It lacks those whose sizes depend on values, and has a "
        "declared op's gradient only with --grad.");
  }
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
