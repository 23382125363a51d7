#include "fuzz/edit/values.hpp"

#include "harness/case/traverse.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/ops/op_definition.hpp"

namespace assay::fuzz {

Case with_other_values(const Case& spec) {
  Case other = spec;
  for (std::size_t i = 0; i < other.inputs.size(); ++i) {
    std::vector<Step>& steps = other.inputs[i].values.steps;
    if (!steps.empty() && has_seed(steps.front())) {
      steps.front().arguments.front() += 1;
      continue;
    }
    other.inputs[i].values.literals.reset();
    if (!holds_indices(spec, i)) {
      steps = {{"ints", {static_cast<double>(i), 2, 9}}};
    } else if (spec.op->index_ranges(spec, i).front().are_offsets) {
      steps = {{"ragged", {1, 0, 1}}};
    } else {
      steps = {{"index", {1}}};
    }
  }
  return other;
}

Case with_literals(const Case& spec) {
  Case inputs_only = spec;
  inputs_only.outputs.clear();
  for (Operand& input : inputs_only.inputs) input.values.forward = false;
  // Kept, because mapping guarded buffers costs more than filling small ones.
  static Workspace workspace;
  const Call& call = workspace.load(inputs_only);

  Case literal = spec;
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    Values& values = literal.inputs[i].values;
    if (values.forward && values.steps.empty() && !values.literals) continue;
    values = {.literals = dense_bytes(call.inputs[i]), .forward = values.forward};
  }
  return literal;
}

}  // namespace assay::fuzz
