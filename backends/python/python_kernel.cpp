#include <fmt/format.h>
#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <filesystem>

#include "backends/loaders.hpp"
#include "backends/python/device_operand.hpp"
#include "backends/python/reference_kernel.hpp"
#include "backends/python/session.hpp"
#include "backends/user/user_function.hpp"
#include "harness/memory/poison.hpp"
#include "harness/op/op_set.hpp"
#include "system/suggestions.hpp"
#include "system/text.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

using nlohmann::json;

constexpr const char* kInterpretedIsNotTimed =
    "it runs in Triton's interpreter, whose times say nothing about a GPU. To time it on one, drop "
    "--interpret, and give --device cuda.";

class PythonFunction : public UserFunction {
 public:
  PythonFunction(std::shared_ptr<PythonSession> session, std::string name,
                 const KernelOptions& options)
      : session_(std::move(session)), name_(std::move(name)), device_(options.device) {
    if (options.timed && options.interpret) throw UsageError(kInterpretedIsNotTimed);
    const json reply = session_->ask(
        {{"action", "find"}, {"function", name_}, {"problems", problems_in(options)}});
    if (reply.contains("choices")) {
      throw UsageError(
          unknown_name_message(name_.find("::") == std::string::npos ? "function" : "torch op",
                               name_, reply["choices"]));
    }
    for (const json& argument : reply.at("arguments")) {
      signature_.arguments.push_back({argument.at("name"), argument.at("has_default"),
                                      argument.at("takes_none"), argument.at("refuses_none")});
    }
    signature_.takes_any_name = reply.at("takes_any_name");
    signature_.op = reply.at("op");
    reply.at("bound_names").get_to(signature_.bound_names);
    for (const json& dtype : reply.at("dtypes")) {
      signature_.dtypes.push_back(dtype_from_python(dtype));
    }
  }

  Signature signature() const override { return signature_; }

  std::vector<std::string> files_loaded_elsewhere() override {
    return session_->ask({{"action", "loaded_files"}}).at("files");
  }

  PreparedCall prepare(const Invocation& invocation) override {
    session_->note_changed_operands();
    const auto prepared = std::make_shared<Prepared>(describe(invocation));
    const auto results = [this, prepared] {
      if (last_timed_ == prepared.get()) fetch_timed_results(*prepared);
      std::vector<TensorView> views;
      for (const OwnedTensor& result : prepared->results) views.push_back(result.view);
      return views;
    };
    return {[this, prepared] { run(*prepared); },
            results,
            [this](const std::function<void()>& runs) { return time(runs); },
            nullptr,
            [this, prepared](const std::function<void()>& other_run) {
              run(*prepared, list_runs(other_run).front());
            },
            [this] { session_->note_changed_operands(); },
            [this] { return waits_for_host_; }};
  }

  std::optional<int> other_process() const override { return session_->process(); }

  const TorchDevice* torch_device() const override { return session_->device(); }

  Interpreter* interpreter() override { return session_->interpreter(); }

  std::optional<PythonCall> python_call(
      const std::map<std::string, std::string>& arguments) override {
    const json request{{"action", "call_text"}, {"function", name_}, {"arguments", arguments}};
    return PythonCall{
        .set_up = session_->ask({{"action", "import_text"}, {"function", name_}}).at("text"),
        .statements = session_->ask(request).at("text"),
        .device = device_};
  }

 private:
  struct Prepared {
    json call;
    std::vector<OwnedTensor> results;
  };

  json describe(const TensorView& view, const Invocation& invocation) {
    json described = session_->describe(view);
    if (!device_.empty()) described["operand"] = describe_for_device(view, invocation.calls);
    return described;
  }

  json describe(const std::vector<TensorView>& views, const Invocation& invocation) {
    json list = json::array();
    for (const TensorView& view : views) list.push_back(describe(view, invocation));
    return list;
  }

  json describe(const Invocation& invocation) {
    json arguments = json::object();
    for (const auto& [name, value] : invocation.arguments) {
      json& entry = arguments[name];
      if (const auto* view = std::get_if<TensorView>(&value)) {
        entry = describe(*view, invocation);
      } else if (const auto* views = std::get_if<std::vector<TensorView>>(&value)) {
        entry = describe(*views, invocation);
      } else if (const auto* option = std::get_if<OptionValue>(&value)) {
        std::visit([&](const auto& plain) { entry = plain; }, *option);
      }
    }
    return {
        {"arguments", std::move(arguments)},
        {"result_dtype", names_of(invocation.result_dtype).torch_name},
        // A maximum can drop a NaN, so the repeat on one thread gets a huge number.
        {"poison",
         (omp_get_max_threads() == 1 ? kLargePoison : kOutputPoison).word(invocation.result_dtype)},
        {"variables", invocation.variables},
        {"output_gradients", describe(invocation.output_gradients, invocation)},
        {"sparse", invocation.sparse}};
  }

  json request_to(const char* action) const {
    return {{"action", action}, {"function", name_}, {"threads", omp_get_max_threads()}};
  }

  /// The calls that `runs` would make. None is made.
  const std::vector<const Prepared*>& list_runs(const std::function<void()>& runs) {
    burst_.clear();
    is_listing_ = true;
    runs();
    is_listing_ = false;
    return burst_;
  }

  void run(Prepared& prepared, const Prepared* beside = nullptr) {
    if (is_listing_) return burst_.push_back(&prepared);
    last_timed_ = nullptr;
    json request = request_to("call");
    request["call"] = prepared.call;
    request["config"] = interpreter() != nullptr ? interpreter()->next_config : 0;
    if (beside != nullptr) request["beside"] = beside->call;
    prepared.results = session_->receive_results(session_->ask(request));
  }

  void fetch_timed_results(Prepared& prepared) {
    last_timed_ = nullptr;
    const json request{{"action", "timed_results"}, {"dtype", prepared.call["result_dtype"]}};
    prepared.results = session_->receive_results(session_->ask(request));
  }

  double time(const std::function<void()>& runs) {
    list_runs(runs);
    // Successive calls in a burst cycle through the input sets, so one cycle describes it.
    json request = request_to("time");
    request["count"] = burst_.size();
    request["cpu"] = sched_getcpu();
    request["version"] = session_->operand_version();
    const auto next_cycle = std::find(burst_.begin() + 1, burst_.end(), burst_.front());
    for (const Prepared* prepared : std::span(burst_.begin(), next_cycle)) {
      request["calls"].push_back(prepared->call);
    }
    // Two thread pools that spin while idle would take cores from each other.
    const bool has_pools = omp_get_max_threads() > 1;
    if (has_pools) omp_pause_resource_all(omp_pause_soft);
    const json reply = session_->ask(request);
    waits_for_host_ = reply.value("waits_for_host", false);
    if (has_pools) session_->suspend();
    last_timed_ = burst_.back();
    return reply.at("seconds");
  }

  std::shared_ptr<PythonSession> session_;
  std::string name_;
  std::string device_;
  Signature signature_;
  bool is_listing_ = false;
  bool waits_for_host_ = false;
  std::vector<const Prepared*> burst_;
  const Prepared* last_timed_ = nullptr;  ///< Python holds the results of its last timed call.
};

struct Location {
  std::string path;
  std::string function;

  std::string own_name() const { return function.substr(function.rfind('.') + 1); }
};

Location locate(std::string_view path_and_function, const KernelOptions& options) {
  // A path may contain colons, so split at the last one.
  const std::size_t colon = path_and_function.rfind(':');
  std::error_code unreadable;
  if (colon == std::string_view::npos || colon + 1 == path_and_function.size() ||
      std::filesystem::exists(path_and_function, unreadable)) {
    throw UsageError(fmt::format("'python:{}' names no function. Give python:FILE.py:function.",
                                 path_and_function));
  }
  Location location{std::string(path_and_function.substr(0, colon)),
                    std::string(path_and_function.substr(colon + 1))};
  if (!std::filesystem::is_regular_file(location.path, unreadable)) {
    throw UsageError(
        fmt::format("the Python file '{}' is not a file. Fix the path.", location.path));
  }
  if (options.grad && options.numpy) {
    throw UsageError(
        "--grad needs --arrays torch, for NumPy has no autograd. Check a gradient as a function of "
        "its own, with --op OP_backward.");
  }
  return location;
}

std::unique_ptr<UserFunction> find_function(const std::string& spec, const Location& location,
                                            PythonFile file, const KernelOptions& options) {
  try {
    return std::make_unique<PythonFunction>(
        PythonSession::of(location.path, options, PythonRole::Kernel, file), location.function,
        options);
  } catch (const std::runtime_error& error) {
    throw UsageError(fmt::format("{}: {}", spec, error.what()));
  }
}

}  // namespace

std::shared_ptr<void> start_python_host(const LoadRequest& request) {
  const Location location = locate(request.target, request.options);
  // It most likely implements this op, whose interpreter can start beside its own.
  if (const Op* const op = request.ops.try_find(location.own_name()))
    op->start_oracle(request.options);
  return host_for(location.path, request.options, PythonRole::Kernel);
}

std::shared_ptr<void> start_library_host(const std::string& path, const KernelOptions& options) {
  return host_for(path, options, PythonRole::Kernel);
}

std::string python_kernel_flags(const KernelOptions& options) {
  return (options.python.empty() ? "" : " --python " + shell_quote(options.python)) +
         (options.numpy ? " --arrays numpy" : "") + (options.interpret ? " --interpret" : "") +
         user_kernel_flags(options);
}

std::unique_ptr<UserFunction> find_reference(const std::string& path, const std::string& name,
                                             const KernelOptions& options) {
  try {
    return std::make_unique<PythonFunction>(PythonSession::of(path, options, PythonRole::Baseline),
                                            name, options);
  } catch (const std::runtime_error& error) {
    throw UsageError(fmt::format("the reference in {}: {}", path, error.what()));
  }
}

Kernels load_python_kernel(const LoadRequest& request) {
  const KernelOptions& options = request.options;
  const Location location = locate(request.target, options);
  const std::string spec = "python:" + std::string(request.target);
  if (options.narrowing.claims.negative_strides && !options.numpy)
    throw UsageError(kTorchHasNoNegativeStrides);
  return make_user_kernel(spec, location.own_name(),
                          find_function(spec, location, PythonFile::Source, options), request);
}

Kernels load_torch_kernel_in_python(const std::string& path, const std::string& name,
                                    const LoadRequest& request) {
  const std::string spec = "torch:" + std::string(request.target);
  const std::string op = name.substr(name.find("::") + 2);
  return make_user_kernel(
      spec, op.substr(0, op.find('.')),
      find_function(spec, {path, name}, PythonFile::TorchLibrary, request.options), request);
}

}  // namespace assay
