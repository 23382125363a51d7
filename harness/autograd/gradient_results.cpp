#include "harness/autograd/gradient_results.hpp"

#include <algorithm>
#include <stdexcept>

#include "assay/elements.hpp"
#include "harness/autograd/forward_pass.hpp"
#include "harness/kernel/kernel.hpp"

namespace assay {
namespace {

/// A function may return a constant where the op does, as for bags that are all empty.
bool is_zero_gradient(const Call& backward) {
  return std::ranges::all_of(
      backward.test_case->op->expect_through_autograd(backward, Oracle::LibTorch, {}),
      [](const ExpectedOutput& output) {
        const OutputView& values = output.values.view;
        for (std::int64_t i = 0; i < values.numel(); ++i) {
          if (real_at(values, i) != 0) return false;
        }
        return true;
      });
}

/// The op's outputs have room for every index, and a count of the entries in use.
void write_entries(const TensorView& rows, const TensorView& values,
                   const std::vector<OwnedTensor>& outputs) {
  if (rows.numel() > outputs[0].view.numel()) {
    throw Declined("its sparse gradient has more entries than there are indices");
  }
  for (std::int64_t i = 0; i < rows.numel(); ++i) {
    set_integer(outputs[0].view, i, integer_at(rows, i));
  }
  for (std::int64_t i = 0; i < values.numel(); ++i) copy_element(values, i, outputs[1].view, i);
  set_integer(outputs[2].view, 0, rows.numel());
}

/// Puts in the empty output that stands for the gradient of each optional tensor that is absent.
std::vector<TensorView> with_absent_variables(const Call& backward,
                                              std::vector<TensorView> gradients) {
  const Op& op = *backward.test_case->op;
  const std::vector<std::string>& variables = op.gradient_of->variables;
  for (std::size_t i = 0; op.has_signature && i < variables.size() && i <= gradients.size(); ++i) {
    if (!backward.list(variables[i]).empty()) continue;
    gradients.insert(gradients.begin() + static_cast<std::ptrdiff_t>(i), backward.outputs[i]);
  }
  return gradients;
}

}  // namespace

std::vector<TensorView> as_backward_outputs(const Call& backward,
                                            const std::vector<TensorView>& gradients,
                                            std::vector<OwnedTensor>& storage) {
  const GradientOf& gradient = *backward.test_case->op->gradient_of;
  const bool is_sparse = gradient.is_sparse();
  if (!gradients.empty() && !is_sparse) return with_absent_variables(backward, gradients);
  if (is_sparse && backward.tensor(gradient.output_gradients.front()).sizes[1] == 0) {
    throw Declined("entries without columns say nothing");
  }
  if (gradients.empty() && !is_zero_gradient(backward)) {
    throw std::runtime_error(
        "autograd does not connect its result with its input. Give it a backward pass, or leave "
        "out --grad.");
  }
  if (gradients.empty() && is_sparse) throw Declined("its gradient is not sparse");

  storage.clear();
  std::vector<TensorView> outputs;
  for (const OutputView& output : backward.outputs) {
    outputs.push_back(storage.emplace_back(allocate_tensor(output.type())).view);
  }
  if (is_sparse) write_entries(gradients.at(0), gradients.at(1), storage);
  return outputs;
}

}  // namespace assay
