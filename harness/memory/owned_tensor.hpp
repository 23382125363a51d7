#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "harness/case/traverse.hpp"

namespace assay {

/// A contiguous tensor that keeps its own memory alive.
struct OwnedTensor {
  OutputView view;
  std::shared_ptr<void> owner;
};

/// It holds zeros.
inline OwnedTensor allocate_tensor(const TensorType& type) {
  const auto bytes =
      std::make_shared<std::vector<std::byte>>(product(type.sizes) * size_of(type.dtype));
  return {contiguous_view(bytes->data(), type.dtype, type.sizes), bytes};
}

/// A copy of a float view in `dtype`, with each value passed through `change`.
template <class Change>
OwnedTensor copy_as(DType dtype, const TensorView& view, Change change) {
  OwnedTensor copy = allocate_tensor({dtype, view.sizes});
  std::int64_t position = 0;
  for_each_element(view, [&](const void* element) {
    store_real(dtype, copy.view.address(position++), change(load_real(view.dtype, element)));
  });
  return copy;
}

}  // namespace assay
