#include "cli/registry.hpp"

#include "backends/all_backends.hpp"
#include "ops/built_in_ops.hpp"
#include "ops/declared/define.hpp"

namespace assay::cli {
namespace {

std::vector<std::string> warnings_of_definitions;

}  // namespace

ops::declared::Catalogue& catalogue() {
  static ops::declared::Catalogue made;
  return made;
}

Registry& registry() {
  static Registry made{catalogue().added_to(ops::built_in_ops()), all_backends()};
  return made;
}

void define_ops(KernelOptions& options) {
  catalogue().set_options(options);
  warnings_of_definitions = ops::declared::define_ops(options, registry().ops);
}

const std::vector<std::string>& definition_warnings() { return warnings_of_definitions; }

}  // namespace assay::cli
