#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "harness/case/call.hpp"
#include "harness/memory/owned_tensor.hpp"

// Conversions between assay's views and LibTorch's tensors, for ops and back ends.
namespace assay::aten {

using Tensors = std::vector<at::Tensor>;

/// An op as LibTorch computes it, ready to be timed.
struct Baseline {
  /// Returns the results that it allocates, or nothing if it writes into the op's output views.
  std::function<Tensors()> run;
  /// Optional, and not timed: brings allocated results into the op's form.
  std::function<Tensors(const Tensors&)> convert;
};

at::ScalarType scalar_type_of(DType dtype);
inline at::IntArrayRef array_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

/// A tensor over the view's memory.
at::Tensor wrap(const TensorView& view);
TensorView view_of(const at::Tensor& tensor);

/// Converts floats to f64, and leaves other dtypes unchanged.
at::Tensor upcast(const TensorView& view);

/// Converts 16-bit floats to f32, so that a chain of ATen ops does not round after each op.
at::Tensor widen(const at::Tensor& tensor);

/// ATen resets the OpenMP thread count on a thread's first op. This triggers that reset early.
void keep_thread_count();

/// Makes a Baseline of a function that writes into the op's output views.
template <class Function>
Baseline in_place(Function function) {
  return {[function = std::move(function)]() mutable {
    function();
    return Tensors();
  }};
}

/// Calls `function` without autograd, and keeps the C++ stack trace out of its errors. Meanwhile
/// `wrap` takes views to point into the memory of `device`.
void run_without_autograd(const std::function<void()>& function, at::Device device = at::kCPU);

/// A contiguous tensor with the same elements.
OwnedTensor to_owned(const at::Tensor& tensor);

/// An op derives from this if LibTorch can compute it. `--kernel libtorch` has exactly these ops.
class HasBaseline {
 public:
  virtual ~HasBaseline() = default;
  /// Does the untimed set-up of LibTorch's fastest fair call in the case's own dtype.
  virtual Baseline baseline(const Call& call) const = 0;
};

}  // namespace assay::aten
