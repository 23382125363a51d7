#include "harness/edit/values.hpp"

#include "harness/case/traverse.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/op/op.hpp"

namespace assay {

Case with_other_values(const Case& test_case) {
  Case other = test_case;
  for (std::size_t i = 0; i < other.inputs.size(); ++i) {
    std::vector<PatternStep>& steps = other.inputs[i].values.steps;
    if (!steps.empty() && has_seed(steps.front())) {
      steps.front().arguments.front() += 1;
      continue;
    }
    other.inputs[i].values.literals.reset();
    other.inputs[i].values.file.reset();
    if (!holds_indices(test_case, i)) {
      steps = {{"ints", {static_cast<double>(i), 2, 9}}};
    } else if (test_case.op->index_ranges(test_case, i).front().are_offsets) {
      steps = {{"ragged", {1, 0, 1}}};
    } else {
      steps = {{"index", {1}}};
    }
  }
  return other;
}

Case with_tight_values(Case test_case) {
  for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
    Operand& input = test_case.inputs[i];
    if (!is_float(input.dtype)) continue;
    std::vector<PatternStep> steps = test_case.op->tight_values(test_case, i);
    if (!steps.empty()) input.values = {.steps = std::move(steps), .derived = input.values.derived};
  }
  return test_case;
}

Case with_literals(const Case& test_case) {
  Case inputs_only = test_case;
  inputs_only.outputs.clear();
  for (Operand& input : inputs_only.inputs) input.values.derived = false;
  // Reused, because mapping guarded buffers costs more than filling small ones.
  static Workspace workspace;
  const Call& call = workspace.load(inputs_only);

  Case literal = test_case;
  for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
    Values& values = literal.inputs[i].values;
    if (values.derived && values.steps.empty() && !values.literals && !values.file) continue;
    values = {.literals = dense_bytes(call.inputs[i]), .derived = values.derived};
  }
  return literal;
}

}  // namespace assay
