#pragma once

#include <optional>
#include <string>

#include "assay/dtype.hpp"

namespace assay {

/// While this object lives, LibTorch allocates CPU tensors next to guard pages, filled with the
/// output poison of `dtype`.
class GuardedAllocations {
 public:
  explicit GuardedAllocations(DType dtype);
  GuardedAllocations(const GuardedAllocations&) = delete;
  GuardedAllocations& operator=(const GuardedAllocations&) = delete;
  ~GuardedAllocations();

  /// Says where the poison around one of those tensors has changed, even if it is freed by now.
  std::optional<std::string> find_stray_write() const;
};

}  // namespace assay
