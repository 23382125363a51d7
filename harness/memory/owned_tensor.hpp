#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "assay/view.hpp"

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

}  // namespace assay
