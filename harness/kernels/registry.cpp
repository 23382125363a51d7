#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "harness/device/device.hpp"
#include "harness/kernels/loaders.hpp"
#include "harness/kernels/simulator_kernel.hpp"
#include "harness/libtorch/libtorch.hpp"
#include "harness/suggestions.hpp"
#include "harness/usage_error.hpp"

namespace assay {
namespace {

Kernels load_libtorch_kernel(std::string_view, const KernelOptions&) {
  Kernels kernels;
  kernels.push_back(make_libtorch_kernel());
  return kernels;
}

struct Loader {
  KernelForm form;
  Kernels (*load)(std::string_view after_colon, const KernelOptions&);
};

constexpr std::array kLoaders{
    Loader{{"reference", "the naive kernels"}, load_reference_kernel},
    Loader{{"libtorch", "LibTorch in the case's own dtype"}, load_libtorch_kernel},
    Loader{{"libtorch:cuda", "the same on the GPU, if LibTorch has CUDA"},
           device::load_libtorch_kernel},
#ifdef ASSAY_HAS_ONEDNN
    Loader{{"onednn", "oneDNN's softmax and reductions, a peer in benchmarks"}, load_onednn_kernel},
#endif
    Loader{{"cpu", "the tuned kernels on the best target"}, load_cpu_kernels},
    Loader{{"cpu:TARGET", "the tuned kernels on one target, or with 'all' on each"},
           load_cpu_kernels},
    Loader{{"cuda", "the CUDA kernels on the GPU"}, device::load_own_kernel},
    Loader{{kSimulatorSpec, "the CUDA kernels, simulated on the CPU"}, load_simulator_kernel},
    Loader{{"plugin:LIB.so", "the kernels of a C plug-in; add :NAME for one of them"},
           load_plugin_kernels},
    Loader{{"torch:LIB.so:ns::op", "an op that a library registers with LibTorch"},
           load_torch_kernel},
    Loader{{"python:FILE.py:function", "a function, in the interpreter of --python"},
           load_python_kernel},
};

/// "cpu" for "cpu", and "cpu:" for "cpu:avx2".
std::string_view scheme_of(std::string_view spec) {
  const std::size_t colon = spec.find(':');
  return colon == std::string_view::npos ? spec : spec.substr(0, colon + 1);
}

/// Mends a mistyped or missing scheme, and keeps what the user wrote after it.
std::optional<std::string> meant_spec(std::string_view spec) {
  const std::string_view scheme = scheme_of(spec);
  if (spec.ends_with(".so") && scheme == spec) return "plugin:" + std::string(spec);
  if (scheme.ends_with(".so:")) {
    return (spec.find("::") != std::string_view::npos ? "torch:" : "plugin:") + std::string(spec);
  }
  if (scheme.ends_with(".py:")) return "python:" + std::string(spec);
  if (scheme == spec) return std::nullopt;
  std::vector<std::string> schemes;
  for (const Loader& loader : kLoaders) {
    if (scheme_of(loader.form.syntax).ends_with(':'))
      schemes.emplace_back(scheme_of(loader.form.syntax));
  }
  const std::optional<std::string> nearest = nearest_name(scheme, schemes);
  return nearest ? std::optional(*nearest + std::string(spec.substr(scheme.size()))) : std::nullopt;
}

Kernels load(std::string_view spec, const KernelOptions& options) {
  std::vector<std::string> forms;
  for (const Loader& loader : kLoaders) {
    if (scheme_of(loader.form.syntax) == scheme_of(spec)) {
      return loader.load(spec.substr(scheme_of(spec).size()), options);
    }
    forms.emplace_back(loader.form.syntax);
  }
  if (spec.find(',') != std::string_view::npos) {
    throw UsageError(fmt::format("unknown kernel '{}'. Give --kernel once for each kernel.", spec));
  }
  throw UsageError(unknown_name_message("kernel", spec, forms, meant_spec(spec)));
}

}  // namespace

std::vector<KernelForm> kernel_forms() {
  std::vector<KernelForm> forms;
  std::ranges::transform(kLoaders, std::back_inserter(forms), &Loader::form);
  return forms;
}

std::vector<std::string> own_kernel_specs() {
  std::vector<std::string> specs{"reference", "cpu:all"};
  if (device::describe().runs_own_kernels) {
    specs.emplace_back("cuda");
  } else if (has_simulator()) {
    specs.emplace_back(kSimulatorSpec);
  }
  return specs;
}

bool can_be_timed(std::string_view spec) { return spec != kSimulatorSpec; }

std::vector<std::shared_ptr<void>> start_kernel_hosts(const std::vector<std::string>& specs,
                                                      const KernelOptions& options) {
  constexpr std::string_view kScheme = "python:";
  std::vector<std::shared_ptr<void>> hosts;
  for (const std::string_view spec : specs) {
    if (!spec.starts_with(kScheme)) continue;
    hosts.push_back(start_python_host(spec.substr(kScheme.size()), options));
  }
  return hosts;
}

Kernels load_kernels(const std::vector<std::string>& specs, const KernelOptions& options) {
  Kernels kernels;
  for (const std::string& spec : specs) {
    for (std::unique_ptr<Kernel>& kernel : load(spec, options)) {
      const auto is_same = [&](const auto& other) { return other->spec() == kernel->spec(); };
      if (std::ranges::none_of(kernels, is_same)) kernels.push_back(std::move(kernel));
    }
  }
  return kernels;
}

}  // namespace assay
