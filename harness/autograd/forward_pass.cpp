#include "harness/autograd/forward_pass.hpp"

#include <algorithm>

namespace assay {
namespace {

/// Larger cases are judged in pieces, and a piece has no forward pass of its own.
constexpr std::int64_t kMostGradientElements = std::int64_t{1} << 25;

}  // namespace

std::optional<Support> backward_support(const Op& backward, Support forward) {
  const GradientOf& gradient = *backward.gradient_of;
  const auto is_lacking = [&](const std::string& name) {
    return std::ranges::count(forward.lacks, name) > 0;
  };
  if (is_lacking(gradient.sparse_option) || std::ranges::all_of(gradient.variables, is_lacking)) {
    return std::nullopt;
  }
  for (std::vector<std::string>* names : {&forward.lacks, &forward.requires_present}) {
    std::erase_if(*names, [&](const std::string& name) { return !backward.parameter(name); });
  }
  forward.claims = {};
  return forward;
}

std::optional<std::string> find_autograd_obstacle(const Call& backward) {
  const Case& test_case = *backward.test_case;
  if (test_case.expect_error) return "autograd makes no invalid backward call";
  for (const Operand& input : test_case.inputs) {
    if (!test_case.op->is_declared && test_case.op->parameter(input.name)->is_derived &&
        !input.values.derived) {
      return std::string(input.name) + " does not come from a forward pass";
    }
  }
  std::int64_t elements = count_elements(test_case);
  for (const Operand& variable : test_case.op->stand_in_variable(backward))
    elements += variable.numel();
  if (elements > kMostGradientElements) return "it is too large for --grad";
  return std::nullopt;
}

ForwardPass::ForwardPass(const Call& backward)
    : case_(empty_case(*backward.test_case->op->gradient_of->forward)) {
  const Case& source = *backward.test_case;
  const GradientOf& gradient = *source.op->gradient_of;
  call_.test_case = &case_;
  for (const Parameter& parameter : case_.op->parameters) {
    if (source.op->parameter(parameter.name) == nullptr) {
      if (parameter.name == gradient.variables.front()) add_stand_in(backward, parameter.name);
    } else if (!parameter.is_tensor()) {
      case_.option_value(parameter.name) = source.option_value(parameter.name);
    }
    for (std::size_t i = 0; i < source.inputs.size(); ++i) {
      if (source.inputs[i].name != parameter.name) continue;
      case_.inputs.push_back(source.inputs[i]);
      call_.inputs.push_back(backward.inputs[i]);
    }
  }
  if (gradient.is_sparse()) case_.option<bool>(gradient.sparse_option) = true;
  case_.outputs = default_outputs(case_);
  call_.outputs = describe(case_).outputs;
}

void ForwardPass::add_stand_in(const Call& backward, std::string_view name) {
  const Op& op = *backward.test_case->op;
  for (Operand& operand : op.stand_in_variable(backward)) {
    operand.name = name;
    const OutputView& view = stand_ins_.emplace_back(operand).view();
    op.fill_stand_in(backward, operand, view);
    case_.inputs.push_back(std::move(operand));
    call_.inputs.push_back(view);
  }
}

}  // namespace assay
