#include "harness/gradient/forward_pass.hpp"

#include <algorithm>

#include "assay/elements.hpp"

namespace assay {
namespace {

/// Larger cases are judged in pieces, and a piece has no forward pass of its own.
constexpr std::int64_t kMostGradientElements = std::int64_t{1} << 25;

/// That of the forward op's first input, unless the output is called grad_NAME after another.
std::string_view variable_of(const OpDefinition& backward) {
  const OpDefinition& forward = *forward_of(backward);
  for (const Parameter& parameter : forward.parameters) {
    if (backward.outputs.front() == "grad_" + std::string(parameter.name)) return parameter.name;
  }
  return forward.parameters.front().name;
}

std::vector<TensorType> variable_types(const Call& backward) {
  const Case& spec = *backward.spec;
  if (has_sparse_gradient(*spec.op)) {
    const TensorView& grad = backward.tensor("grad");
    return {{grad.dtype, {spec.option<std::int64_t>("num_weights"), grad.sizes[1]}}};
  }
  std::vector<TensorType> types;
  for (const OutputView& output : backward.outputs) types.push_back(output.type());
  return types;
}

/// The case's winners may contradict each other between bags, so no table need give just them.
/// This one gives them where they do not: each element counts the bags that it is to win.
void count_wins(const TensorView& max_indices, const OutputView& weight) {
  fill({}, {}, weight);
  const std::int64_t width = weight.sizes[1];
  for (std::int64_t i = 0; i < max_indices.numel(); ++i) {
    const std::int64_t row = integer_at(max_indices, i);
    if (row < 0) continue;
    const std::int64_t position = row * width + i % width;
    set_real(weight, position, real_at(weight, position) + 1);
  }
}

}  // namespace

bool has_sparse_gradient(const OpDefinition& backward) {
  return backward.name.ends_with("_sparse_backward");
}

std::optional<Support> backward_support(const OpDefinition& backward, Support forward) {
  const std::string_view needed = has_sparse_gradient(backward) ? "sparse" : variable_of(backward);
  if (std::ranges::count(forward.lacks, needed) > 0) return std::nullopt;
  for (std::vector<std::string>* names : {&forward.lacks, &forward.requires_present}) {
    std::erase_if(*names, [&](const std::string& name) { return !backward.parameter(name); });
  }
  return forward;
}

std::optional<std::string> find_autograd_obstacle(const Call& backward) {
  const Case& spec = *backward.spec;
  if (spec.expect_error) return "autograd makes no invalid backward call";
  const Operand* const saved = spec.find(spec.op->saved_input);
  if (saved != nullptr && !saved->values.forward) {
    return std::string(saved->name) + " does not come from a forward pass";
  }
  std::int64_t elements = 0;
  for (const TensorType& type : variable_types(backward)) elements += product(type.sizes);
  for (std::size_t i = 0; i < spec.operand_count(); ++i) elements += spec.operand(i).numel();
  if (elements > kMostGradientElements) return "it is too large for --grad";
  return std::nullopt;
}

ForwardPass::ForwardPass(const Call& backward)
    : spec_(empty_case(*forward_of(*backward.spec->op))),
      variable_(variable_of(*backward.spec->op)) {
  const Case& source = *backward.spec;
  call_.spec = &spec_;
  for (const Parameter& parameter : spec_.op->parameters) {
    if (source.op->parameter(parameter.name) == nullptr) {
      if (parameter.name == variable_) make_up_variable(backward);
    } else if (!parameter.is_tensor()) {
      spec_.option_value(parameter.name) = source.option_value(parameter.name);
    }
    for (std::size_t i = 0; i < source.inputs.size(); ++i) {
      if (source.inputs[i].name != parameter.name) continue;
      spec_.inputs.push_back(source.inputs[i]);
      call_.inputs.push_back(backward.inputs[i]);
    }
  }
  if (has_sparse_gradient(*source.op)) spec_.option<bool>("sparse") = true;
  spec_.outputs = default_outputs(spec_);
  call_.outputs = describe(spec_).outputs;
}

void ForwardPass::make_up_variable(const Call& backward) {
  for (const TensorType& type : variable_types(backward)) {
    Operand operand = dense_operand(variable_, type, {.steps = {{"ints", {1, -3, 3}}}});
    // Before their forward stage, the values of a saved output are the logits.
    if (const Operand* const output = backward.spec->find("output")) operand = *output;
    operand.name = variable_;
    operand.values.forward = false;

    const OutputView& view = made_up_.emplace_back(operand).view();
    if (const auto winners = backward.optional_tensor("max_indices")) {
      count_wins(*winners, view);
    } else {
      fill(operand.values, {}, view);
    }
    spec_.inputs.push_back(std::move(operand));
    call_.inputs.push_back(view);
  }
}

}  // namespace assay
