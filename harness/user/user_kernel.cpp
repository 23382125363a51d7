#include <fmt/format.h>

#include <algorithm>

#include "harness/gradient/forward_pass.hpp"
#include "harness/gradient/gradient_results.hpp"
#include "harness/ops/op_definition.hpp"
#include "harness/usage_error.hpp"
#include "harness/user/binding.hpp"

namespace assay {
namespace {

class UserKernel : public Kernel {
 public:
  UserKernel(const std::string& spec, const OpDefinition& op,
             std::unique_ptr<UserFunction> function, const KernelOptions& options)
      : Kernel(spec, false),
        op_(op),
        function_(std::move(function)),
        binding_(bind_by_name(op, function_->signature(), options.narrowing)),
        grad_(options.grad && !options.timed) {
    function_->check_types(op, binding_.links);
    if (grad_ && binding_.takes_outputs()) {
      throw UsageError("--grad needs a function that returns its results, and takes no outputs.");
    }
  }

  bool differentiates(const OpDefinition& op) const override {
    return grad_ && forward_of(op) == &op_;
  }

  std::optional<Support> support(const OpDefinition& op) const override {
    if (&op == &op_) return binding_.support;
    return differentiates(op) ? backward_support(op, binding_.support) : std::nullopt;
  }

  Launch prepare(const Call& call) override {
    return call.spec->op == &op_ ? prepare_forward(call) : prepare_gradient(call);
  }

 private:
  Launch prepare_forward(const Call& call) {
    Launch launch = function_->prepare(binding_.invocation(call));
    if (!binding_.takes_outputs()) return launch;
    launch.results = [this, &call, returned = std::move(launch.results)] {
      return with_taken_outputs(call, returned());
    };
    return launch;
  }

  /// An output that it takes is judged where the caller would look for it, whatever it returns.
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

  Launch prepare_gradient(const Call& call) {
    if (const auto obstacle = find_autograd_obstacle(call)) throw Declined(*obstacle);
    struct State {
      explicit State(const Call& backward) : forward(backward) {}
      ForwardPass forward;
      Launch launch;
      std::vector<OwnedTensor> storage;
    };
    const auto state = std::make_shared<State>(call);
    Invocation invocation = binding_.invocation(state->forward.call());
    invocation.variable = binding_.name_for(state->forward.variable());
    const auto gradients = call.list(call.spec->op->parameters.front().name);
    invocation.output_gradients.assign(gradients.begin(), gradients.end());
    invocation.sparse = has_sparse_gradient(*call.spec->op);
    state->launch = function_->prepare(invocation);
    return {[state] { state->launch.run(); },
            [state, &call] {
              return as_backward_outputs(call, state->launch.results(), state->storage);
            }};
  }

  const OpDefinition& op_;
  std::unique_ptr<UserFunction> function_;
  Binding binding_;
  bool grad_;
};

}  // namespace

Kernels make_user_kernel(const std::string& spec, const std::string& name,
                         std::unique_ptr<UserFunction> function, const KernelOptions& options) {
  Kernels kernels;
  try {
    const OpDefinition& op = implemented_op(name, options);
    kernels.push_back(std::make_unique<UserKernel>(spec, op, std::move(function), options));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", spec, error.what()));
  }
  return kernels;
}

}  // namespace assay
