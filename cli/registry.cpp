#include "cli/registry.hpp"

#include "backends/all_backends.hpp"
#include "ops/built_in_ops.hpp"

namespace assay::cli {

Registry& registry() {
  static Registry made{ops::built_in_ops(), all_backends()};
  return made;
}

}  // namespace assay::cli
