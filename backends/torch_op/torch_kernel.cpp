#include <ATen/core/jit_type.h>
#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "backends/libtorch/libtorch.hpp"
#include "backends/loaders.hpp"
#include "backends/torch_op/op_call.hpp"
#include "backends/user/library.hpp"
#include "harness/op/op.hpp"
#include "system/suggestions.hpp"
#include "system/text.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

c10::TypePtr type_of(ParameterKind kind) {
  switch (kind) {
    case ParameterKind::TensorList: return c10::ListType::ofTensors();
    case ParameterKind::Bool: return c10::BoolType::get();
    case ParameterKind::Int: return c10::IntType::get();
    case ParameterKind::Float: return c10::FloatType::get();
    case ParameterKind::IntList: return c10::ListType::ofInts();
    case ParameterKind::String: return c10::StringType::get();
    default: return c10::TensorType::get();
  }
}

class TorchFunction : public UserFunction {
 public:
  TorchFunction(c10::OperatorHandle op, std::string path, bool guarded)
      : op_(std::move(op)), path_(std::move(path)), guarded_(guarded) {}

  Signature signature() const override {
    Signature signature;
    for (const c10::Argument& argument : op_.schema().arguments()) {
      const bool takes_none = argument.type()->kind() == c10::OptionalType::Kind;
      signature.arguments.push_back(
          {argument.name(), argument.default_value().has_value(), takes_none, !takes_none});
    }
    return signature;
  }

  void check_types(const Op& op, std::span<const Link> links) const override {
    const c10::FunctionSchema& schema = op_.schema();
    const auto mismatch = [&](const std::string& problem) {
      return UsageError(fmt::format("{}. Its schema is\n  {}\nand must fit\n  {}", problem,
                                    c10::toString(schema), schema_text(op)));
    };
    const c10::TypePtr result =
        type_of(op.returns_list ? ParameterKind::TensorList : ParameterKind::Tensor);
    for (const Link& link : links) {
      const c10::TypePtr given = link.parameter ? type_of(link.parameter->kind) : result;
      const c10::Argument& taken = schema.arguments().at(*schema.argumentIndexWithName(link.name));
      if (given->isSubtypeOf(*taken.type())) continue;
      throw mismatch(fmt::format("it takes '{}' as {}, and not as {}", link.name,
                                 taken.type()->str(), given->str()));
    }
    const bool takes_outputs = std::ranges::count(links, nullptr, &Link::parameter) > 0;
    if (takes_outputs || op.overwritten == op.outputs.size()) return;
    if (schema.returns().empty() || !result->isSubtypeOf(*schema.returns().front().type())) {
      throw mismatch(fmt::format("it does not return a {}", result->str()));
    }
  }

  PreparedCall prepare(const Invocation& invocation) override {
    const auto call = std::make_shared<OpCall>(op_, invocation, guarded_);
    return {[call] { call->run(); }, [call] { return call->results(); }};
  }

  std::optional<PythonCall> python_call(
      const std::map<std::string, std::string>& arguments) override {
    std::string name = op_.operator_name().name, text;
    name.replace(name.find("::"), 2, ".");
    const std::string& overload = op_.operator_name().overload_name;
    for (const auto& [key, code] : arguments)
      text += fmt::format("{}{}={}", text.empty() ? "" : ", ", key, code);
    return PythonCall{
        fmt::format("torch.ops.load_library({})\n",
                    python_string(std::filesystem::absolute(path_).string())),
        fmt::format("torch.ops.{}.{}({})", name, overload.empty() ? "default" : overload, text)};
  }

 private:
  c10::OperatorHandle op_;
  std::string path_;
  bool guarded_;
};

/// Advice for the user on an error message from the dynamic loader.
std::string advice_for(std::string_view error) {
  const auto mentions = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(
        words, [&](std::string_view word) { return error.find(word) != std::string_view::npos; });
  };
  const std::string other_way =
      "load it with torch.ops.load_library in a Python file, and use python:FILE.py:function.";
  if (mentions({"symbol: Py", "symbol: _Py", "libtorch_python", "libpython"})) {
    return "It needs Python. Link it against LibTorch alone, or " + other_way;
  }
  if (mentions({"N3c10", "NK3c10", "N2at", "NK2at", "N5torch", "NK5torch", "torch_", "libc10",
                "libtorch"})) {
    return fmt::format(
        "It seems to be built for another LibTorch than assay's, which is {} for the CPU. For a "
        "GPU, give --device. Otherwise rebuild it against that, or {}",
        libtorch_version(), other_way);
  }
  return "It must be a shared library for this machine, with all that it needs installed.";
}

void open_op_library(const std::string& path) {
  if (open_library("library", path) != nullptr) return;
  const std::string error = dlerror();
  throw UsageError(fmt::format("cannot load {}: {}\n{}", path, error, advice_for(error)));
}

std::string full_name(const c10::OperatorName& name) {
  return name.overload_name.empty() ? name.name : name.name + "." + name.overload_name;
}

/// `wanted` may leave out the overload if there is just one.
c10::OperatorHandle find_torch_op(const std::string& path, const std::string& wanted) {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  const std::string prefix = wanted.substr(0, wanted.find("::") + 2);
  std::vector<c10::OperatorHandle> overloads;
  std::vector<std::string> neighbours;
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with(prefix)) continue;
    if (full_name(name) == wanted) return *op;
    if (name.name == wanted) overloads.push_back(*op);
    neighbours.push_back(full_name(name));
  }
  if (overloads.size() == 1) return overloads.front();
  if (neighbours.empty()) {
    throw UsageError(fmt::format(
        "{} registers no op in '{}'. Use the name that it gives to TORCH_LIBRARY.", path, prefix));
  }
  if (!overloads.empty()) {
    std::erase_if(neighbours, [&](const std::string& n) { return !n.starts_with(wanted + "."); });
  }
  std::ranges::sort(neighbours);
  throw UsageError(unknown_name_message("torch op", wanted, neighbours));
}

struct OpInLibrary {
  std::string path;
  std::string name;
};

OpInLibrary locate_op(std::string_view path_and_name) {
  // A path may contain colons, so split from the right.
  const std::size_t scope = path_and_name.rfind("::");
  const std::size_t colon = scope == std::string_view::npos || scope == 0
                                ? std::string_view::npos
                                : path_and_name.rfind(':', scope - 1);
  if (colon == std::string_view::npos) {
    throw UsageError(
        fmt::format("'torch:{}' does not have the form torch:LIB.so:ns::op.", path_and_name));
  }
  OpInLibrary found{std::string(path_and_name.substr(0, colon)),
                    std::string(path_and_name.substr(colon + 1))};
  require_library("library", found.path);
  return found;
}

}  // namespace

std::shared_ptr<void> start_torch_host(const LoadRequest& request) {
  if (request.options.device.empty()) return nullptr;
  return start_library_host(locate_op(request.target).path, request.options);
}

std::string torch_kernel_flags(const KernelOptions& options) {
  return options.device.empty() ? user_kernel_flags(options) : python_kernel_flags(options);
}

Kernels load_torch_kernel(const LoadRequest& request) {
  const std::string spec = "torch:" + std::string(request.target);
  const auto [path, wanted] = locate_op(request.target);
  if (request.options.narrowing.claims.negative_strides)
    throw UsageError(kTorchHasNoNegativeStrides);
  if (!request.options.device.empty()) return load_torch_kernel_in_python(path, wanted, request);
  open_op_library(path);
  const c10::OperatorHandle op = find_torch_op(path, wanted);
  if (!op.hasComputedKernelForDispatchKey(c10::DispatchKey::CPU) &&
      !op.hasKernelForDispatchKey(c10::DispatchKey::AutogradCPU) &&
      !op.hasKernelForDispatchKey(c10::DispatchKey::Autograd)) {
    throw UsageError(fmt::format(
        "{} has no CPU kernel. Register one with TORCH_LIBRARY_IMPL, or name the op's device with "
        "--device.",
        spec));
  }
  const std::string& name = op.operator_name().name;
  return make_user_kernel(spec, name.substr(name.find("::") + 2),
                          std::make_unique<TorchFunction>(op, path, !request.options.timed),
                          request);
}

}  // namespace assay
