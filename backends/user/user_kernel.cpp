#include <fmt/format.h>

#include <algorithm>

#include "backends/loaders.hpp"
#include "backends/user/binding.hpp"
#include "backends/user/python_code.hpp"
#include "harness/autograd/forward_pass.hpp"
#include "harness/autograd/gradient_results.hpp"
#include "harness/case/in_place.hpp"
#include "harness/op/op.hpp"
#include "harness/op/op_set.hpp"
#include "system/text.hpp"
#include "system/usage_error.hpp"

namespace assay {
namespace {

class UserKernel : public Kernel {
 public:
  UserKernel(const std::string& spec, const Op& op, std::unique_ptr<UserFunction> function,
             const KernelOptions& options, const OpSet& ops)
      : Kernel(spec, false),
        op_(op),
        function_(std::move(function)),
        binding_(bind_by_name(op, function_->signature(), options)),
        grad_(options.grad && !options.timed),
        uses_numpy_(options.numpy) {
    function_->check_types(op, binding_.links);
    const auto is_its_gradient = [&](const Op* other) { return differentiates(*other); };
    if (grad_ && op.is_declared && !op.gradient_of &&
        std::ranges::none_of(ops.all(), is_its_gradient)) {
      throw UsageError(
          fmt::format("--grad cannot check {}. It needs a float input, a float output, no "
                      "8-bit float output and no tensor that is written.",
                      op.name));
    }
    if (binding_.support.claims.in_place && !binding_.takes_outputs()) {
      throw UsageError(
          fmt::format("--supports in-place needs a function that takes its output as "
                      "an argument. Give it one called '{}'.",
                      op.outputs.front()));
    }
    if (grad_ && binding_.takes_outputs()) {
      throw UsageError("--grad needs a function that returns its results, and takes no outputs.");
    }
  }

  bool differentiates(const Op& op) const final {
    return grad_ && op.gradient_of && op.gradient_of->forward == &op_;
  }

  std::optional<Support> support(const Op& op) const override {
    if (&op == &op_) return binding_.support;
    return differentiates(op) ? backward_support(op, binding_.support) : std::nullopt;
  }

  std::vector<std::string> files_loaded_elsewhere() override {
    return function_->files_loaded_elsewhere();
  }

  std::optional<int> other_process() const override { return function_->other_process(); }

  const TorchDevice* torch_device() const override { return function_->torch_device(); }

  Interpreter* interpreter() override { return function_->interpreter(); }

  std::optional<PythonCall> python_call(const Call& call) override {
    std::optional<PythonCall> code = call.test_case->op == &op_
                                         ? forward_python_call(*function_, binding_, call)
                                         : gradient_python_call(*function_, binding_, call);
    if (code) code->uses_numpy = uses_numpy_ && function_->other_process();
    return code;
  }

  PreparedCall prepare(const Call& call) override {
    return call.test_case->op == &op_ ? prepare_forward(call) : prepare_gradient(call);
  }

 private:
  PreparedCall prepare_forward(const Call& call) {
    PreparedCall prepared = function_->prepare(binding_.invocation(call));
    if (!binding_.takes_outputs() && op_.overwritten == 0) return prepared;
    prepared.results = [this, &call, returned = std::move(prepared.results)] {
      return with_working_copies(call, with_taken_outputs(call, returned()));
    };
    return prepared;
  }

  /// An output that is passed to the function is judged in place, whatever the function returns.
  std::vector<TensorView> with_taken_outputs(const Call& call,
                                             std::vector<TensorView> results) const {
    if (op_.returns_list) return call.results();
    for (std::size_t i = 0; i < call.outputs.size() && i <= results.size(); ++i) {
      if (!binding_.takes_output(i)) continue;
      results.resize(std::max(results.size(), i + 1));
      results[i] = call.outputs[i];
    }
    return results;
  }

  /// A function may return the tensors that it has changed, after its outputs. That is ignored.
  std::vector<TensorView> with_working_copies(const Call& call,
                                              std::vector<TensorView> results) const {
    const std::size_t returned = count_returned(*call.test_case);
    if (results.size() < returned || results.size() > call.outputs.size()) return results;
    results.resize(returned);
    results.insert(results.end(), call.outputs.begin() + static_cast<std::ptrdiff_t>(returned),
                   call.outputs.end());
    return results;
  }

  PreparedCall prepare_gradient(const Call& call) {
    if (const auto obstacle = find_autograd_obstacle(call)) throw Declined(*obstacle);
    struct State {
      explicit State(const Call& backward) : forward(backward) {}
      ForwardPass forward;
      PreparedCall prepared;
      std::vector<OwnedTensor> storage;
    };
    const auto state = std::make_shared<State>(call);
    Invocation invocation = binding_.invocation(state->forward.call());
    const GradientOf& gradient = *call.test_case->op->gradient_of;
    for (const std::string& name : gradient.variables) {
      if (state->forward.call().list(name).empty()) continue;
      invocation.variables.push_back(binding_.name_for(name));
    }
    for (const std::string& name : gradient.output_gradients) {
      // Autograd never looks at the gradient of an integer output, so any tensor keeps its place.
      if (name.empty()) invocation.output_gradients.push_back(call.inputs.front());
      std::ranges::copy(call.list(name), std::back_inserter(invocation.output_gradients));
    }
    invocation.sparse = gradient.is_sparse();
    // First, because only it knows how its operands are placed.
    invocation.calls.insert(invocation.calls.begin(), &call);
    state->prepared = function_->prepare(invocation);
    return {[state] { state->prepared.run(); },
            [state, &call] {
              return as_backward_outputs(call, state->prepared.results(), state->storage);
            }};
  }

  const Op& op_;
  std::unique_ptr<UserFunction> function_;
  Binding binding_;
  bool grad_;
  bool uses_numpy_;
};

}  // namespace

Kernels make_user_kernel(const std::string& spec, const std::string& name,
                         std::unique_ptr<UserFunction> function, const LoadRequest& request) {
  try {
    const Signature signature = function->signature();
    const Op& op = implemented_op(name, signature, request);
    return single_kernel(
        std::make_unique<UserKernel>(spec, op, std::move(function), request.options, request.ops));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", spec, error.what()));
  }
}

std::string device_flag(const KernelOptions& options) {
  return options.device.empty() ? "" : " --device " + shell_quote(options.device);
}

std::string user_kernel_flags(const KernelOptions& options) {
  std::string flags = device_flag(options) + (options.grad ? " --grad" : "");
  for (const auto& [own, ops] : options.bound_names)
    flags += " --bind " + shell_quote(fmt::format("{}={}", own, ops));
  const Support& narrowing = options.narrowing;
  for (const DType dtype : narrowing.index_dtypes) {
    flags += fmt::format(" --index-dtype {}", name_of(dtype));
  }
  if (narrowing.needs_contiguous_inputs) flags += " --contiguous";
  if (narrowing.alignment > 1) flags += fmt::format(" --alignment {}", narrowing.alignment);
  for (const std::string& name : names_of(narrowing.claims)) flags += " --supports " + name;
  for (const std::string& name : narrowing.lacks) flags += " --lacks " + name;
  for (const std::string& name : narrowing.requires_present) flags += " --required " + name;
  return flags;
}

}  // namespace assay
