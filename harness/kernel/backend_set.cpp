#include "harness/kernel/backend_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "harness/op/op_set.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

/// "cpu" for "cpu", and "cpu:" for "cpu:avx2".
std::string_view scheme_of(std::string_view spec) {
  const std::size_t colon = spec.find(':');
  return colon == std::string_view::npos ? spec : spec.substr(0, colon + 1);
}

/// Corrects a mistyped or missing scheme, and keeps what the user wrote after it.
std::optional<std::string> meant_spec(std::string_view spec, const std::vector<Backend>& backends) {
  const std::string_view scheme = scheme_of(spec);
  if (spec.ends_with(".so") && scheme == spec) return "plugin:" + std::string(spec);
  if (scheme.ends_with(".so:")) {
    return (spec.find("::") != std::string_view::npos ? "torch:" : "plugin:") + std::string(spec);
  }
  if (scheme.ends_with(".py:")) return "python:" + std::string(spec);
  if (scheme == spec) return std::nullopt;
  std::vector<std::string> schemes;
  for (const Backend& backend : backends) {
    if (scheme_of(backend.syntax).ends_with(':')) schemes.emplace_back(scheme_of(backend.syntax));
  }
  const std::optional<std::string> nearest = nearest_name(scheme, schemes);
  return nearest ? std::optional(*nearest + std::string(spec.substr(scheme.size()))) : std::nullopt;
}

std::string_view target_of(std::string_view spec) { return spec.substr(scheme_of(spec).size()); }

}  // namespace

const Backend* BackendSet::try_find(std::string_view spec) const {
  const auto found = std::ranges::find(backends_, scheme_of(spec),
                                       [](const Backend& each) { return scheme_of(each.syntax); });
  return found == backends_.end() ? nullptr : &*found;
}

const Backend& BackendSet::find(std::string_view spec) const {
  if (const Backend* const backend = try_find(spec)) return *backend;
  if (spec.find(',') != std::string_view::npos) {
    throw UsageError(fmt::format("unknown kernel '{}'. Give --kernel once for each kernel.", spec));
  }
  std::vector<std::string> forms;
  for (const Backend& backend : backends_) forms.emplace_back(backend.syntax);
  throw UsageError(unknown_name_message("kernel", spec, forms, meant_spec(spec, backends_)));
}

Kernels BackendSet::load(const std::vector<std::string>& specs, const KernelOptions& options,
                         const OpSet& ops) const {
  Kernels kernels;
  load_more(specs, options, ops, kernels);
  return kernels;
}

void BackendSet::load_more(const std::vector<std::string>& specs, KernelOptions options,
                           const OpSet& ops, Kernels& kernels) const {
  const auto compare_with = [&](const Kernels& others) {
    for (const auto& kernel : others) {
      if (!options.device.empty() && kernel->torch_device() == nullptr) continue;
      // LibTorch has every built-in op, which says nothing of what the run is about.
      const bool is_peer = find(kernel->spec()).runs_references;
      for (const Op* op : ops.all()) {
        if ((!is_peer || op->is_in_catalogue) && kernel->support(*op))
          options.compared_ops.push_back(op->name);
      }
    }
  };
  const auto is_loaded = [&](const std::string& spec) {
    return std::ranges::count(kernels, spec, &Kernel::spec) > 0;
  };
  compare_with(kernels);
  // References are loaded last, since the other kernels decide which ops they have.
  std::vector<Kernels> by_spec(specs.size());
  for (const bool references : {false, true}) {
    for (std::size_t i = 0; i < specs.size(); ++i) {
      const Backend& backend = find(specs[i]);
      if (backend.runs_references != references || is_loaded(specs[i])) continue;
      by_spec[i] = backend.load({target_of(specs[i]), options, ops});
      compare_with(by_spec[i]);
    }
  }
  for (std::unique_ptr<Kernel>& kernel : by_spec | std::views::join) {
    if (!is_loaded(kernel->spec())) kernels.push_back(std::move(kernel));
  }
}

std::vector<std::shared_ptr<void>> BackendSet::start_hosts(const std::vector<std::string>& specs,
                                                           const KernelOptions& options,
                                                           const OpSet& ops) const {
  std::vector<std::shared_ptr<void>> hosts;
  for (const std::string& spec : specs) {
    const Backend& backend = find(spec);
    if (backend.start_host) hosts.push_back(backend.start_host({target_of(spec), options, ops}));
  }
  return hosts;
}

void require_own_kernels(const KernelOptions& options, const OpSet& ops) {
  const auto is_declared = [&](const std::string& op) { return ops.find(op).is_declared; };
  if (options.definitions.empty() && std::ranges::none_of(options.ops, is_declared)) return;
  throw UsageError(
      "assay has no kernel for a declared op. Name yours, as in --kernel python:mine.py:function, "
      "or check the reference itself with --kernel libtorch.");
}

}  // namespace assay
