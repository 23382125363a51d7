#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <iterator>
#include <map>
#include <sstream>

#include "backends/gpu/device.hpp"
#include "backends/loaders.hpp"
#include "backends/plugin/plugin_call.hpp"
#include "backends/plugin/python_call.hpp"
#include "backends/user/library.hpp"
#include "harness/case/case_text.hpp"
#include "harness/op/op_set.hpp"
#include "system/suggestions.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

std::vector<std::string> words_of(const char* text) {
  std::istringstream in(text != nullptr ? text : "");
  return {std::istream_iterator<std::string>(in), {}};
}

std::vector<DType> dtypes_of(const char* text) {
  std::vector<DType> dtypes;
  std::ranges::transform(words_of(text), std::back_inserter(dtypes), find_dtype);
  return dtypes;
}

/// Parses a list of argument names. Each must be an optional argument of `op`.
std::vector<std::string> optional_arguments(const Op& op, const char* text, bool tensors_only) {
  std::vector<std::string> choices;
  for (const Parameter& parameter : op.parameters) {
    if (parameter.kind == ParameterKind::OptionalTensor ||
        (parameter.default_value && !tensors_only)) {
      choices.emplace_back(parameter.name);
    }
  }
  std::vector<std::string> names = words_of(text);
  for (const std::string& name : names) {
    if (std::ranges::find(choices, name) == choices.end()) {
      throw UsageError(unknown_name_message("optional argument of " + op.name, name, choices));
    }
  }
  return names;
}

Support declared_support(const Op& op, const AssayKernel& kernel) {
  if (kernel.run == nullptr) throw UsageError("its `run` is null");
  if (kernel.device != 0 && kernel.device != kDLCPU && !is_for_cuda(kernel)) {
    throw UsageError(fmt::format("its device is {}, but must be kDLCPU or kDLCUDA", kernel.device));
  }
  const int alignment = kernel.alignment == 0 ? 1 : kernel.alignment;
  if (alignment > kBaseAlignment || alignment < 0 || !std::has_single_bit<unsigned>(alignment)) {
    throw UsageError(fmt::format("its alignment of {} is not a power of two up to 64", alignment));
  }
  Claims claims;
  for (const std::string& name : words_of(kernel.supports)) add_claim(name, claims);
  if (is_for_cuda(kernel) && claims != Claims{})
    throw UsageError("its `supports` cannot be checked on a GPU, so leave it null");
  return {dtypes_of(kernel.dtypes),
          dtypes_of(kernel.index_dtypes),
          kernel.contiguous_inputs != 0,
          kernel.contiguous_outputs != 0,
          alignment,
          optional_arguments(op, kernel.lacks, false),
          optional_arguments(op, kernel.required, true),
          claims};
}

/// All of a plug-in's declarations that share a name.
class PluginKernel : public Kernel {
 public:
  PluginKernel(std::string spec, std::string path)
      : Kernel(std::move(spec), false), path_(std::move(path)) {}

  void add(const AssayKernel& kernel, const OpSet& ops) {
    const Op& op = ops.find(kernel.op != nullptr ? kernel.op : "");
    if (!declarations_.try_emplace(&op, kernel, declared_support(op, kernel)).second) {
      throw UsageError(fmt::format("{} is declared twice; give each a `name` of its own", op.name));
    }
    if (is_for_cuda(kernel) != needs_gpu() && declarations_.size() > 1) {
      throw UsageError("it shares its name with a kernel for another device; give it another");
    }
    needs_gpu_ = is_for_cuda(kernel);
  }

  bool needs_gpu() const { return needs_gpu_; }

  std::optional<Support> support(const Op& op) const override {
    const auto found = declarations_.find(&op);
    return found == declarations_.end() ? std::nullopt : std::optional(found->second.second);
  }

  PreparedCall prepare(const Call& call) override {
    const auto bound =
        std::make_shared<PluginCall>(declarations_.at(call.test_case->op).first, call);
    return {[bound] { bound->run(); }, [bound] { return bound->results(); }};
  }

  std::optional<PythonCall> python_call(const Call& call) override {
    return plugin_python_call(path_, declarations_.at(call.test_case->op).first, call);
  }

 private:
  std::string path_;
  std::map<const Op*, std::pair<AssayKernel, Support>> declarations_;
  bool needs_gpu_ = false;
};

const AssayPlugin& open_plugin(const std::string& path) {
  void* const library = open_library("plug-in", path);
  if (library == nullptr) throw UsageError(fmt::format("cannot load the plug-in: {}", dlerror()));

  const auto entry = reinterpret_cast<decltype(&assay_plugin)>(dlsym(library, "assay_plugin"));
  if (entry == nullptr) {
    throw UsageError(fmt::format("{} does not export assay_plugin(); see assay/plugin.h", path));
  }
  const AssayPlugin* const plugin = entry();
  if (plugin != nullptr && (plugin->version < 1 || plugin->version > ASSAY_PLUGIN_VERSION)) {
    throw UsageError(
        fmt::format("{} is for plug-in version {}, and this assay knows up to {}. Rebuild it with "
                    "this assay's plugin.h, or upgrade assay.",
                    path, plugin->version, ASSAY_PLUGIN_VERSION));
  }
  if (plugin == nullptr || plugin->num_kernels < 1 || plugin->kernels == nullptr) {
    throw UsageError(fmt::format("{} declares no kernels", path));
  }
  return *plugin;
}

/// An entry of the plug-in's array, which has shorter entries in version 1.
AssayKernel kernel_at(const AssayPlugin& plugin, int index) {
  const std::size_t size =
      plugin.version == 1 ? offsetof(AssayKernel, supports) : sizeof(AssayKernel);
  AssayKernel kernel{};
  std::memcpy(&kernel, reinterpret_cast<const std::byte*>(plugin.kernels) + index * size, size);
  return kernel;
}

std::unique_ptr<Kernel> on_its_device(std::unique_ptr<PluginKernel> kernel) {
  if (!kernel->needs_gpu()) return kernel;
  const std::string spec = kernel->spec();
  try {
    return device::adapt(std::move(kernel), device::stream());
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{} is a CUDA kernel, but {}", spec, error.what()));
  }
}

}  // namespace

Kernels load_plugin_kernels(const LoadRequest& request) {
  // A path may contain colons, so :NAME is split off only if the whole text is not a file.
  std::string path(request.target);
  std::optional<std::string> wanted;
  std::error_code unreadable;
  if (const std::size_t colon = path.rfind(':');
      colon != std::string::npos && !std::filesystem::exists(path, unreadable)) {
    wanted = path.substr(colon + 1);
    path.resize(colon);
  }

  const AssayPlugin& plugin = open_plugin(path);
  std::map<std::string, std::unique_ptr<PluginKernel>> by_name;
  for (int i = 0; i < plugin.num_kernels; ++i) {
    const AssayKernel declared = kernel_at(plugin, i);
    const std::string name = declared.name != nullptr ? declared.name : "";
    try {
      if (name.find(':') != std::string::npos) throw UsageError("its name has a colon in it");
      auto& kernel = by_name[name];
      if (!kernel)
        kernel = std::make_unique<PluginKernel>("plugin:" + path + (name.empty() ? "" : ":" + name),
                                                path);
      kernel->add(declared, request.ops);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}, kernel {}: {}", path, i, error.what()));
    }
  }

  Kernels kernels;
  std::vector<std::string> names;
  for (auto& [name, kernel] : by_name) {
    names.push_back(name);
    if (!wanted || wanted == name) kernels.push_back(on_its_device(std::move(kernel)));
  }
  if (kernels.empty()) throw UsageError(unknown_name_message("kernel of " + path, *wanted, names));
  return kernels;
}

}  // namespace assay
