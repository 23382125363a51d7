// Prints generated cases of every op as a Python list of (case, snippet, the oracle's first
// output).
#include <fmt/ranges.h>

#include "assay/elements.hpp"
#include "fuzz/generate/cases.hpp"
#include "fuzz/snippet.hpp"
#include "harness/case/case_text.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/op/op.hpp"
#include "harness/verdict/expectation.hpp"
#include "tests/built_in.hpp"

int main() {
  using namespace assay;
  Workspace workspace;
  fmt::print("[\n");
  for (const Op* each : built_in().ops.all()) {
    const Op& op = *each;
    for (std::uint64_t i = 0; i < 40; ++i) {
      const DType dtype = op.dtypes.front();
      Case test_case = fuzz::generate_case({&op, 1, fuzz::Tier::Small, {dtype}}, i).value();
      // LibTorch raises on some empty operands, such as a table with no columns.
      if (test_case.inputs.empty() || test_case.inputs[0].numel() == 0) continue;
      // Plain values, on which autograd's own formulas are sound.
      for (std::size_t k = 0; k < test_case.inputs.size(); ++k) {
        if (!is_float(test_case.inputs[k].dtype)) continue;
        test_case.inputs[k].values.steps = {{"uniform", {static_cast<double>(i + k), 0.9, 1.1}}};
      }
      const Expectation expectation = op.expect(workspace.load(test_case), Oracle::LibTorch, {});
      const bool is_sparse = op.gradient_of && op.gradient_of->is_sparse();
      const TensorView oracle = expectation[is_sparse ? 1 : 0].values.view;
      std::vector<double> values(oracle.numel());
      for (std::int64_t k = 0; k < oracle.numel(); ++k) values[k] = real_at(oracle, k);
      fmt::print("({:?}, {:?}, {}),\n", to_string(test_case), fuzz::pytorch_snippet(test_case),
                 values);
    }
  }
  fmt::print("]\n");
}
