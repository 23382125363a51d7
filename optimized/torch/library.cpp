// The kernels as torch.ops.assay.*. This is libassay_torch.so, and with ASSAY_FROM_KIT it is the
// library that `import assay.torch_ops` builds.

#include "ops/batch_index_select.hpp"
#include "ops/broadcasted_reduce.hpp"
#include "ops/embedding_bag.hpp"
#include "ops/group_index_select.hpp"
#include "ops/norm.hpp"
#include "ops/reduce.hpp"
#include "ops/softmax.hpp"
#include "ops/synchronize.hpp"
#include "ops/table_bags.hpp"

#ifdef ASSAY_FROM_KIT
// A marker for a libassay_torch.so that is loaded later.
TORCH_LIBRARY(assay_kit, library) { library.def("imported() -> ()"); }
#endif

namespace assay::torch_ops {
namespace {

std::optional<torch::Library> define_ops() {
#ifndef ASSAY_FROM_KIT
  // PyTorch aborts the process on a second definition.
  if (c10::Dispatcher::singleton().findSchema({"assay_kit::imported", ""})) {
    TORCH_WARN("libassay_torch.so is not used: `import assay.torch_ops` has defined the ops.");
    return std::nullopt;
  }
#endif
  torch::Library library(torch::Library::DEF, "assay", std::nullopt, __FILE__, __LINE__);
  const auto define_all = [&](std::span<const Operator> family) {
    for (const Operator& definition : family) define(library, definition);
  };
  define_all(batch_index_select::kOperators);
  define_all(broadcasted_reduce::kOperators);
  define_all(embedding_bag::kOperators);
  define_all(group_index_select::kOperators);
  define_all(norm::kOperators);
  define_all(reduce::kOperators);
  define_all(softmax::kOperators);
  define_all(table_bags::kOperators);
  synchronization::define(library);
  return library;
}

const std::optional<torch::Library> kLibrary = define_ops();

}  // namespace
}  // namespace assay::torch_ops
