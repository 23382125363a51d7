// Prints generated cases of every op as a Python list of (case, snippet, the oracle's first
// output).
#include <fmt/ranges.h>

#include "assay/elements.hpp"
#include "fuzz/generate/cases.hpp"
#include "fuzz/snippet.hpp"
#include "harness/case/case_text.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/ops/op_definition.hpp"
#include "harness/verdict/expectation.hpp"

int main() {
  using namespace assay;
  Workspace workspace;
  fmt::print("[\n");
  for (const OpDefinition& op : all_ops()) {
    for (std::uint64_t i = 0; i < 40; ++i) {
      Case spec = fuzz::generate_case({&op, 1, fuzz::Tier::Small, {DType::F32}}, i).value();
      // LibTorch raises on some empty operands, such as a table with no columns.
      if (spec.inputs.empty() || spec.inputs[0].numel() == 0) continue;
      // Plain values, on which autograd's own formulas are sound.
      for (std::size_t k = 0; k < spec.inputs.size(); ++k) {
        if (holds_indices(spec, k)) continue;
        spec.inputs[k].values.steps = {{"uniform", {static_cast<double>(i + k), 0.9, 1.1}}};
      }
      const Expectation expectation = expect(workspace.load(spec), Oracle::LibTorch, {});
      const bool is_sparse = op.outputs.front() == "rows";
      const TensorView oracle = expectation[is_sparse ? 1 : 0].values.view;
      std::vector<double> values(oracle.numel());
      for (std::int64_t k = 0; k < oracle.numel(); ++k) values[k] = real_at(oracle, k);
      fmt::print("({:?}, {:?}, {}),\n", to_string(spec), fuzz::pytorch_snippet(spec), values);
    }
  }
  fmt::print("]\n");
}
