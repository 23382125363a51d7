#include "cli/registry.hpp"

#include "backends/all_backends.hpp"
#include "backends/python/reference_kernel.hpp"
#include "ops/built_in_ops.hpp"
#include "ops/declared/define.hpp"

namespace assay::cli {
namespace {

std::vector<std::string> warnings_of_definitions;

}  // namespace

Registry& registry() {
  static Registry made{ops::built_in_ops(), all_backends()};
  return made;
}

void define_ops(KernelOptions& options) {
  if (options.definitions.empty()) return;
  warnings_of_definitions = ops::declared::define_ops(options, registry().ops);
  registry().backends.peers.emplace_back(kCompiledSpec);
}

const std::vector<std::string>& definition_warnings() { return warnings_of_definitions; }

}  // namespace assay::cli
