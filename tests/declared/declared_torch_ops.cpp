// Torch ops for the op `scale` that changes its input: x[n]!, factor: float.

#include <ATen/core/Tensor.h>
#include <torch/library.h>

namespace {

void right(const at::Tensor& x, double factor) { x.copy_(x.to(at::kFloat).mul(factor)); }

void on_a_copy(const at::Tensor& x, double factor) { right(x.contiguous(), factor); }

}  // namespace

TORCH_LIBRARY(declared, library) {
  library.def("right(Tensor(a!) x, float factor) -> ()", right);
  library.def("on_a_copy(Tensor(a!) x, float factor) -> ()", on_a_copy);
}
