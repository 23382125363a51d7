#pragma once

#include <ATen/ops/_assert_async.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/nonzero.h>
#include <ATen/ops/ones.h>
#include <torch/library.h>

#include "operator.hpp"

// torch.compile drops an op whose result nobody uses, and only Python code can declare an effect.
// So `synchronize` is traced as `_synchronize` and an assertion of its result, which PyTorch keeps.
namespace assay::torch_ops::synchronization {

inline at::Tensor true_beside(const at::Tensor& tensor) {
  return at::ones({}, at::device(tensor.device()).dtype(at::kBool));
}

inline at::Tensor wait_and_raise(const at::Tensor& after) {
#ifdef ASSAY_HAS_CUDA
  synchronize();
#endif
  return true_beside(after);
}

inline void synchronize_after(const at::Tensor& result) {
  static const auto op = c10::Dispatcher::singleton()
                             .findSchemaOrThrow("assay::_synchronize", "")
                             .typed<at::Tensor(const at::Tensor&)>();
  at::_assert_async(op.call(result.detach()), "assay::synchronize");
}

/// Nothing ties this call to the ops before it, and Inductor moves those down to their first use.
inline void synchronize_all() {
  // This breaks the graph, which keeps the order, unless the caller has asked for one graph.
  at::nonzero(at::empty({0}));
  // The compiler merges equal calls, but never two calls of `empty`.
  synchronize_after(at::empty({1}));
}

inline void define(torch::Library& library) {
  library.def("_synchronize(Tensor after) -> Tensor",
              {at::Tag::pt2_compliant_tag, at::Tag::flexible_layout, at::Tag::cudagraph_unsafe});
  library.impl("_synchronize", c10::DispatchKey::CompositeExplicitAutograd, wait_and_raise);
  library.impl("_synchronize", c10::DispatchKey::Meta, true_beside);
  library.def("synchronize() -> ()", synchronize_all);
  library.def("synchronize.after(Tensor result) -> ()", synchronize_after);
}

}  // namespace assay::torch_ops::synchronization
