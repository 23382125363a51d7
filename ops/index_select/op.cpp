#include "ops/index_select/index_select.hpp"

namespace assay::ops::index_select {

OpFamily family() {
  OpFamily family{.workloads = workloads};
  batch::add_ops(family);
  group::add_ops(family);
  return family;
}

}  // namespace assay::ops::index_select
