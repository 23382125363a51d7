#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>

#include <optional>
#include <string>

#include "wrappers.hpp"

// A storage can shrink under the tensors that view it. FSDP frees its parameters that way.
namespace assay::torch_ops {

/// What is wrong if a dense tensor reaches past the end of its storage.
inline std::optional<std::string> storage_problem(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  const std::size_t held = storage.data() != nullptr ? storage.nbytes() : 0;
  const std::size_t needed = at::detail::computeStorageNbytes(
      tensor.sizes(), tensor.strides(), tensor.itemsize(), tensor.storage_offset());
  if (needed <= held || tensor.numel() == 0) return std::nullopt;
  return c10::str("needs a storage of ", needed, " bytes, but has one of ", held);
}

/// The same for a tensor above the back end, which may be a wrapper or rightly have no data.
inline std::optional<std::string> inner_storage_problem(const at::Tensor& outer) {
  constexpr c10::DispatchKeySet kWithoutData(
      {c10::DispatchKey::Python, c10::DispatchKey::Functionalize, c10::DispatchKey::ZeroTensor});
  const at::Tensor tensor = innermost(outer);
  if (!tensor.has_storage() || tensor.is_nested() || !(tensor.is_cpu() || tensor.is_cuda()) ||
      tensor.key_set().has_any(kWithoutData)) {
    return std::nullopt;
  }
  return storage_problem(tensor);
}

/// Call this before one of PyTorch's own ops reads a caller's tensor: most of them do not check.
inline void check_storage(const std::string& op, const std::string& name,
                          const at::Tensor& tensor) {
  const auto problem = inner_storage_problem(tensor);
  TORCH_CHECK(!problem, op, ": ", name, " ", *problem);
}

}  // namespace assay::torch_ops
