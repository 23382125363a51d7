#include "fuzz/search/pytorch_remark.hpp"

#include <fmt/format.h>
#include <omp.h>

#include "harness/op/op.hpp"
#include "harness/verdict/pieces.hpp"

namespace assay::fuzz {

std::string remark_on_pytorch(const SearchConfig& config, const Kernel& kernel,
                              const Case& test_case, const Finding& finding) {
  const Op& op = *test_case.op;
  const BackendSet& backends = config.registry->backends;
  if (op.is_declared || !backends.find(kernel.spec()).takes_path ||
      is_too_large_to_judge(test_case))
    return "";
  // LibTorch can write outside a strided output, and can crash on a disputed case.
  Case plain = test_case;
  plain.outputs = default_outputs(plain);
  Workspace workspace;
  const Call& call = workspace.load(plain);
  const Kernels peers =
      backends.load({backends.peers.front()}, {.ops = {op.name}}, config.registry->ops);
  Kernel& pytorch = *peers.front();
  if (op.is_disputed(call) || !pytorch.support(op)) return "";
  try {
    omp_set_num_threads(2);
    const PreparedCall prepared = pytorch.prepare(call);
    prepared.run();
    omp_set_num_threads(1);
    const Verdict verdict = Judge(call, config.rules.allowances).judge(pytorch, prepared.results());
    if (!verdict.finding || !verdict.finding->worst) return "";
    const WorstElement &theirs = *verdict.finding->worst, &users = finding.worst.value();
    return theirs.position == users.position && theirs.got == users.got
               ? ". PyTorch's own kernel has the same error on this case"
               : fmt::format(
                     ". PyTorch's own kernel has another error here: its {} is {}, and not {}",
                     theirs.position, theirs.got, theirs.expected);
  } catch (const std::exception&) {
    return "";
  }
}

}  // namespace assay::fuzz
