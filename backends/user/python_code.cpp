#include "backends/user/python_code.hpp"

#include <fmt/ranges.h>

#include "harness/autograd/forward_pass.hpp"
#include "system/text.hpp"

namespace assay {
namespace {

std::string input_code(const std::string& name) { return "inputs[" + python_string(name) + "]"; }

}  // namespace

std::optional<PythonCall> forward_python_call(UserFunction& function, const Binding& binding,
                                              const Call& call) {
  const Op& op = *call.test_case->op;
  const Invocation invocation = binding.invocation(call);
  std::map<std::string, std::string> arguments;
  for (std::size_t i = 0; i < binding.links.size(); ++i) {
    const Link& link = binding.links[i];
    const auto* const option = std::get_if<OptionValue>(&invocation.arguments[i].value);
    arguments[link.name] = option != nullptr           ? python_text(*option)
                           : link.parameter != nullptr ? input_code(link.parameter->name)
                           : op.returns_list           ? "outputs"
                                                       : fmt::format("outputs[{}]", link.output);
  }
  std::optional<PythonCall> code = function.python_call(arguments);
  if (!code) return code;
  code->statements = fmt::format("results = as_list({})\n", code->statements);
  if (op.returns_list && binding.takes_outputs()) code->statements += "results = outputs\n";
  for (std::size_t i = 0; i < call.outputs.size() && !op.returns_list; ++i) {
    if (binding.takes_output(i) || op.is_overwritten(i))
      code->statements += fmt::format("results[{0}:{1}] = [outputs[{0}]]\n", i, i + 1);
  }
  return code;
}

std::optional<PythonCall> gradient_python_call(UserFunction& function, const Binding& binding,
                                               const Call& backward) {
  const GradientOf& gradient = *backward.test_case->op->gradient_of;
  if (gradient.is_sparse() || find_autograd_obstacle(backward)) return std::nullopt;
  const auto forward = std::make_shared<ForwardPass>(backward);
  std::optional<PythonCall> code = forward_python_call(function, binding, forward->call());
  if (!code) return code;
  std::vector<std::string> variables, seeds;
  std::ranges::transform(gradient.variables, std::back_inserter(variables), input_code);
  for (const std::string& name : gradient.output_gradients)
    seeds.push_back(name.empty() ? "[None]" : "as_list(" + input_code(name) + ")");
  code->forward = {forward, &forward->call()};
  code->statements = fmt::format(
      "variables = [each for given in [{}] for each in as_list(given) or [None]]\n"
      "leaves = [each.requires_grad_() for each in variables if each is not None]\n"
      "{}"
      "pairs = [(result, seed) for result, seed in zip(results, {}) if result.requires_grad]\n"
      "roots, seeds = zip(*pairs)\n"
      "found = iter(torch.autograd.grad(roots, leaves, seeds, materialize_grads=True))\n"
      "results = [None if each is None else next(found).to_dense() for each in variables]\n",
      fmt::join(variables, ", "), code->statements, fmt::join(seeds, " + "));
  return code;
}

}  // namespace assay
